/* A heaptally_export, checked and in the analyzer's terms. */
#pragma once

#include "analyzer/library/settings.h"

struct export_plan {
    const struct report_format *format; /* NULL: a finished profile. */
    struct report_options options;
};

/* `path` may be NULL, for a stream. */
int export_read(struct export_plan *plan, const heaptally_export *how, const char *path,
                struct error *error);
int export_write(const struct export_plan *plan, const heaptally_report *report, const char *path,
                 struct error *error);
