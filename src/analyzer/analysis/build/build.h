/* The steps of analysis_create(), in order. Each returns false if there is no memory, and leaves
 * what it made in the analysis for analysis_destroy(). */
#pragma once

#include "analyzer/analysis/build/import.h"

/* Modules, locations, frames and nodes. */
bool tree_build(struct analysis *analysis, const struct analysis_options *options);
/* The part of that which matches several profiles by symbol; there is an importer for each. */
bool merge_trees(struct analysis *analysis, struct importer *importers);

/* Replaces the one source's profile by one with few accounts: see analysis_options.sites_only. */
bool condense_source(struct analysis *analysis);
void condensed_free(struct profile *condensed);

/* Threads, labels and pools, with the figures that the profiles give for them. */
bool owners_build(struct analysis *analysis, const struct analysis_options *options);

/* Stacks and shares, and each source's columns and totals. */
bool stacks_build(struct analysis *analysis);

/* Applies the filters, joins equal stacks, and finds their sites. */
bool stacks_select(struct analysis *analysis, const struct analysis_options *options);

/* Gives threads and labels the figures that only accounts have. */
void owners_complete(struct analysis *analysis);

/* All figures of one of a source's accounts, without the source's sign. */
struct figures account_figures(const struct analysis_source *source, uint32_t account);
/* The same for one figure. */
int64_t account_value(const struct analysis_source *source, uint32_t account, enum measure measure);
/* Whether it has any figure from MEASURE_HEAP_COUNT on. */
bool account_has_more_than_heap(const struct analysis_source *source, uint32_t account);
