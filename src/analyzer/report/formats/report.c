/* This folder holds what chooses between formats: the table of formats, and the verdicts of
 * `check`. It may use every other folder of analyzer/report. */
#include "analyzer/report/common/report.h"

#include <errno.h>
#include <string.h>

const struct report_format report_formats[] = {
    {"text", {".txt", ".text"}, 10, false, report_write_text},
    {"json", {".json"}, 1000, false, report_write_json},
    {"html", {".html", ".htm"}, 0, false, report_write_html},
    {"pprof", {".pb.gz", ".pprof", ".pprof.gz"}, 0, true, report_write_pprof},
    {"folded", {".folded", ".collapsed"}, 0, false, report_write_folded},
    {0},
};

const struct report_format *report_format_named(const char *name)
{
    for (const struct report_format *format = report_formats; format->name; format++)
        if (strcmp(format->name, name) == 0)
            return format;
    return NULL;
}

const struct report_format *report_format_of_path(const char *path)
{
    size_t length = strlen(path);
    for (const struct report_format *format = report_formats; format->name; format++)
        for (const char *const *extension = format->extensions; *extension; extension++)
            if (length >= strlen(*extension) &&
                strcasecmp(path + length - strlen(*extension), *extension) == 0)
                return format;
    return NULL;
}

int report_write(FILE *stream, const struct report_format *format, const struct analysis *analysis,
                 const struct report_options *options, struct error *error)
{
    if (!analysis_has_view(analysis, options->view, error))
        return -ENODATA;
    return format->write(stream, analysis, options, error);
}
