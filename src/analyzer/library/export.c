#include "analyzer/library/export.h"

#include "analyzer/library/call.h"
#include "analyzer/profile/write/writer.h"
#include "analyzer/util/output.h"
#include "analyzer/util/strings.h"

#include <errno.h>

static int refuse_word(const char *kind, const char *word, struct error *error)
{
    return error_set(error, EINVAL, "there is no %s '%s'; `heaptally report --help` lists them",
                     kind, word);
}

static const struct report_format *implied_format(const char *path)
{
    if (path && ends_with(path, FORMAT_EXTENSION))
        return NULL;
    const struct report_format *format = path ? report_format_of_path(path) : NULL;
    return format ? format : &report_formats[0];
}

int export_read(struct export_plan *plan, const heaptally_export *given, const char *path,
                struct error *error)
{
    *plan = (struct export_plan){0};
    heaptally_export how;
    int result = call_read_struct(&how, sizeof how, given, "heaptally_export", error);
    if (result < 0 || how.reserved)
        return result < 0 ? result : error_set(error, EINVAL, "`reserved` must be 0");
    struct report_options *options = &plan->options;
    *options = (struct report_options){
        .view_given = how.view, .grouping_given = how.by, .no_source = how.no_source};
    plan->format = how.format ? report_format_named(how.format) : implied_format(path);
    if (how.format && !plan->format)
        return refuse_word("format", how.format, error);
    if (how.view && !view_find(how.view, &options->view))
        return refuse_word("view", how.view, error);
    if (how.by && !grouping_find(how.by, &options->grouping))
        return refuse_word("grouping", how.by, error);
    if (plan->format && how.rows != HEAPTALLY_ALL_ROWS)
        options->row_limit = how.rows ? how.rows : plan->format->default_row_limit;
    return 0;
}

int export_write(const struct export_plan *plan, const heaptally_report *report, const char *path,
                 struct error *error)
{
    if (!plan->format)
        return profile_write(report->profile, path, error);
    struct output output;
    int result = output_open(&output, path, OUTPUT_SHARED, error);
    if (result < 0)
        return result;
    result = report_write(output.stream, plan->format, report->analysis, &plan->options, error);
    if (result == 0)
        return output_commit(&output, error);
    output_discard(&output);
    return result;
}

static int print(const heaptally_report *report, const heaptally_export *how, FILE *stream,
                 struct error *error)
{
    if (!report || !stream)
        return call_refuse_null(report ? "stream" : "report", error);
    struct export_plan plan;
    int result = export_read(&plan, how, NULL, error);
    if (result < 0)
        return result;
    plan.options.style = report_style_of(stream);
    result = report_write(stream, plan.format, report->analysis, &plan.options, error);
    if (result == 0 && (fflush(stream) != 0 || ferror(stream)))
        return error_set(error, EIO, "cannot write the report to the stream");
    return result;
}

int heaptally_report_print(const heaptally_report *report, const heaptally_export *how,
                           FILE *stream)
{
    struct library_call call;
    call_begin(&call);
    return call_end(&call, print(report, how, stream, &call.error));
}

int heaptally_report_write(const heaptally_report *report, const heaptally_export *how,
                           const char *path)
{
    struct library_call call;
    call_begin(&call);
    if (!report || !path)
        return call_end(&call, call_refuse_null(report ? "path" : "report", &call.error));
    struct export_plan plan;
    int result = export_read(&plan, how, path, &call.error);
    return call_end(&call, result < 0 ? result : export_write(&plan, report, path, &call.error));
}
