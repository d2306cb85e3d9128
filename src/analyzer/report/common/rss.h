/* The output of `rss`. */
#pragma once

#include "analyzer/analysis/queries/rss_sites.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/report/common/report.h"

struct rss_report {
    const struct analysis *analysis;
    const struct rss *rss;
    struct rss_sites blocks, pins, mappings;
    bool has_notable_pins;
    size_t shown_file_count;
    struct notes notes;
};

struct rss_part_info {
    const char *key; /* In JSON. */
    const char *name;
    const char *explanation;
};

extern const struct rss_part_info rss_parts[RSS_PART_COUNT];

/* A row limit of 0 shows all. After a failure too, the report is to be freed. */
int rss_report_prepare(struct rss_report *report, const struct analysis *analysis,
                       const struct rss *rss, size_t row_limit, struct error *error);
void rss_report_free(struct rss_report *report);

void rss_report_write_text(FILE *stream, const struct rss_report *report,
                           struct report_style style);
void rss_report_write_json(FILE *stream, const struct rss_report *report);

static inline const struct profile_process *rss_report_process(const struct rss_report *report)
{
    return &report->analysis->sources[0].profile->process;
}
