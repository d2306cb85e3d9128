/* cli/reporting is what the commands that read profiles share: their common flags, the loading of
 * their inputs, and the opening of their output. It may use cli/args and all of the analyzer. */
#pragma once

#include "analyzer/analysis/patterns/patterns.h"
#include "analyzer/report/common/report.h"
#include "analyzer/util/output.h"
#include "cli/reporting/gather.h"

/* --view, --by, -n */
extern const struct flag_group view_flags;
/* --ignore, --ignore-file, --strip-home */
extern const struct flag_group naming_flags;
/* --at, --from, --to, --last */
extern const struct flag_group time_flags;
/* --focus, --thread, --frames */
extern const struct flag_group filter_flags;
/* -o, --format, --no-source */
extern const struct flag_group output_flags;

/* Adds the values of a flag that takes patterns and of one that takes files of them. Either name
 * may be NULL. Returns STATUS_DONE, or prints the error. */
int reporting_read_patterns(const struct arguments *arguments, const char *pattern_flag,
                            const char *file_flag, struct patterns *patterns);

/* What naming_flags and filter_flags ask for. The options point into the struct. */
struct reporting_filters {
    struct analysis_options options;
    struct patterns ignore, focus;
};

/* Returns STATUS_DONE, or prints the error. The filters are to be freed either way. */
int reporting_read_filters(struct reporting_filters *filters, const struct arguments *arguments);
void reporting_free_filters(struct reporting_filters *filters);

/* Prints the analysis's warnings to stderr, unless they appear on the same terminal anyway. */
void reporting_warn(const struct analysis *analysis, bool is_text, FILE *stream);

/* For a command that writes text or JSON: what --format, or else -o, asks for. */
bool reporting_wants_json(const struct arguments *arguments);

/* Opens what -o names, or stdout. Both return a status, and print their errors. */
int reporting_open_output(const struct arguments *arguments, struct output *output);
/* `written` is the writer's result, and `error` holds its message. */
int reporting_close_output(struct output *output, int written, struct error *error);

typedef int reporting_writer(FILE *stream, const struct report_format *format,
                             const struct analysis *analysis, const struct report_options *options,
                             struct error *error);

/* Analyses the inputs, and writes what the flags ask for. Returns the exit status. */
int reporting_write(const struct arguments *arguments, const struct inputs *inputs,
                    const struct analysis_options *options, reporting_writer *write);

/* Runs `report` or `diff`. Returns the exit status. */
int reporting_run(const struct arguments *arguments, bool is_diff);

/* Lists on stderr the patterns of a flag that match no frame. */
void reporting_warn_of_unused(const struct analysis *analysis, const struct patterns *patterns,
                              const char *flag);
