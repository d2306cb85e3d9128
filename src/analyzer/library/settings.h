/* The user's options, checked and copied, with a symbolizer made from them. Periodic dumps keep one
 * such struct, so that each address is looked up once. */
#pragma once

#include "analyzer/analysis/patterns/patterns.h"
#include "analyzer/report/common/report.h"
#include "heaptally-report.h"

struct heaptally_report {
    struct profile *profile;
    struct analysis *analysis;
};

struct report_settings {
    struct patterns ignore, focus;
    char *thread;
    bool strip_home;
    struct symbolizer *symbolizer; /* NULL: no names. */
};

/* settings_free must follow, even after a failure. */
int settings_read(struct report_settings *settings, const heaptally_report_options *options,
                  struct error *error);
void settings_free(struct report_settings *settings);

/* A NULL snapshot means the process as it is now. */
int settings_report_snapshot(const struct report_settings *settings,
                             const heaptally_snapshot *snapshot, heaptally_report **report,
                             struct error *error);
