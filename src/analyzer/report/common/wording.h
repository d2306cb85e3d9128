/* Words about tables, rows and names that the text and the page share, so that both say the same.
 */
#pragma once

#include "analyzer/analysis/queries/rises.h"
#include "analyzer/util/text_format.h"

/* A view's heading, which names the moment or the window if there is one. */
void wording_add_title(struct text *text, const struct analysis *analysis, enum view_id view);
/* "at 3.0 s" or "from 2.0 s to 4.0 s", for an analysis with a window. */
void wording_add_window(struct text *text, const struct analysis *analysis);

const char *wording_rises_title(enum rises_kind kind);
/* "since 20 s", "1.0 s to 3.0 s, then stopped". */
void wording_add_rise_times(struct text *text, const struct analysis *analysis,
                            const struct rise *rise);
/* Names the largest rises in one sentence. False if there are none. */
bool wording_add_rises(struct text *text, const struct analysis *analysis, enum rises_kind kind);

/* A sentence for a view that has no rows. */
const char *wording_why_empty(const struct analysis *analysis, enum view_id view);

/* What follows the figure that no stack accounts for. */
const char *wording_without_stack(enum view_id view);

/* Why the rows and the blocks without a stack can differ from the view's total. NULL if they are
 * not meant to add up to it. */
const char *wording_difference(const struct analysis *analysis, enum view_id view);

/* Suggests --ignore if the site is named like a wrapper of malloc, and otherwise returns false. It
 * is meant for a view's first site, if several stacks lead there: a wrapper such as xmalloc takes
 * the blame for everything. */
bool wording_add_wrapper_advice(struct text *text, const struct analysis_location *site);

/* Tells how to get lines, if the program's own functions have names but none has a file. Libraries
 * of the system are like that too, but their user cannot rebuild them. */
bool wording_add_debug_advice(struct text *text, const struct analysis *analysis);

/* Names the sites of a diff whose lines were summed, if there are any, so that a diff never claims
 * in silence that such a function has not changed. */
bool wording_add_edited_sites(struct text *text, const struct analysis *analysis);
