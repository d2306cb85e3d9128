/* The output of `holders`, in each format. */
#pragma once

#include "analyzer/report/common/report.h"

/* Fails with -ENODATA if a profile has no scan. */
int holders_report_write(FILE *stream, const struct report_format *format,
                         const struct analysis *analysis, const struct report_options *options,
                         struct error *error);
