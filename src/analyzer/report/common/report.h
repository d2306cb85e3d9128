/* The output formats of `report` and `diff`. This folder holds what all formats share: names,
 * quantities, notes, escaping and call trees. It may use analyzer/analysis, but no format. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/analysis/queries/rows.h"

#include <stdio.h>

/* What the destination of text can show. A zeroed style suits a file or a pipe. */
struct report_style {
    bool colour;
    unsigned columns; /* 0: no terminal. */
};

/* Reads the terminal's width, NO_COLOR and TERM. */
struct report_style report_style_of(FILE *stream);

/* Zeroed options ask for all rows of the peak view, by site. */
struct report_options {
    enum view_id view;
    enum grouping_id grouping;
    bool view_given;     /* The user chose the view, so a format's own default does not apply. */
    bool grouping_given; /* JSON then has groups. */
    size_t row_limit;    /* 0: all. See report_format.default_row_limit. */
    bool no_source;      /* Quote no source lines. */
    struct report_style style;
    /* For pprof that is served: the time of the request. If this is 0, the file covers the run. */
    uint64_t scrape_unix_ns;
    /* For pprof: only Go's four sample types, in samples that keep their identity between scrapes.
     */
    bool for_scrapers;
};

/* A writer need not check its writes: the caller looks at the stream afterwards. In long loops it
 * should stop once ferror() is set. The analysis has the view: see analysis_has_view(). */
typedef int report_writer(FILE *stream, const struct analysis *analysis,
                          const struct report_options *options, struct error *error);

report_writer report_write_text, report_write_json;
report_writer report_write_html, report_write_pprof, report_write_folded;

struct report_format {
    const char *name;
    const char *extensions[4]; /* With their dots. Ends in NULL. */
    size_t default_row_limit;
    bool is_binary; /* Not for a terminal. */
    report_writer *write;
};

/* Ends with a NULL name. The first is the default. */
extern const struct report_format report_formats[];

/* Both return NULL if there is none. */
const struct report_format *report_format_named(const char *name);
const struct report_format *report_format_of_path(const char *path);

/* Checks that the analysis has the view, and calls the format's writer. */
int report_write(FILE *stream, const struct report_format *format, const struct analysis *analysis,
                 const struct report_options *options, struct error *error);
