/* Makes a report, and reads its names. */
#include "analyzer/library/call.h"
#include "analyzer/library/settings.h"
#include "analyzer/profile/read/reader.h"
#include "analyzer/symbols/resolve/symbolizer.h"
#include "shared/base/sized.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int add_patterns(struct patterns *patterns, const char *const *list, struct error *error)
{
    int result = 0;
    for (; result == 0 && list && *list; list++)
        result = patterns_add(patterns, *list, error);
    return result;
}

int settings_read(struct report_settings *settings, const heaptally_report_options *given,
                  struct error *error)
{
    *settings = (struct report_settings){0};
    heaptally_report_options options;
    int result;
    if ((result = call_read_struct(&options, sizeof options, given, "heaptally_report_options",
                                   error)) ||
        (result = add_patterns(&settings->ignore, options.ignore, error)) ||
        (result = add_patterns(&settings->focus, options.focus, error)))
        return result;
    settings->strip_home = options.strip_home;
    if (options.thread && !(settings->thread = strdup(options.thread)))
        return error_no_memory(error);
    struct symbolizer_options naming = {.directories = options.symbols};
    while (options.symbols && options.symbols[naming.directory_count])
        naming.directory_count++;
    return options.no_names ? 0 : symbolizer_create(&naming, &settings->symbolizer, error);
}

void settings_free(struct report_settings *settings)
{
    patterns_free(&settings->ignore);
    patterns_free(&settings->focus);
    free(settings->thread);
    if (settings->symbolizer)
        symbolizer_free(settings->symbolizer);
}

/* Takes ownership of the profile. */
static int make_report(const struct report_settings *settings, struct profile *profile,
                       heaptally_report **made, struct error *error)
{
    struct analysis_options options = {.ignore = &settings->ignore,
                                       .focus = &settings->focus,
                                       .thread = settings->thread,
                                       .strip_home = settings->strip_home};
    heaptally_report *report = calloc(1, sizeof *report);
    if (!report) {
        profile_free(profile);
        return error_no_memory(error);
    }
    report->profile = profile;
    int result =
        settings->symbolizer ? symbolizer_name_frames(settings->symbolizer, profile, 0, error) : 0;
    if (result == 0)
        result = analysis_create((const struct profile *const *)&report->profile, 1, &options,
                                 &report->analysis, error);
    if (result == 0)
        *made = report;
    else
        heaptally_report_free(report);
    return result;
}

/* The snapshot passes through a file in memory, because the file format is all that the runtime and
 * the analyzer share. */
static int read_snapshot(const heaptally_snapshot *snapshot, struct profile **profile,
                         struct error *error)
{
    int descriptor = memfd_create("snapshot", MFD_CLOEXEC);
    int result = descriptor < 0 ? -errno : heaptally_snapshot_write(snapshot, descriptor);
    result = result < 0 ? error_set_system(error, -result, "cannot copy the snapshot")
                        : profile_read_descriptor(descriptor, "the snapshot", profile, error);
    if (descriptor >= 0)
        close(descriptor);
    return result;
}

int settings_report_snapshot(const struct report_settings *settings,
                             const heaptally_snapshot *snapshot, heaptally_report **report,
                             struct error *error)
{
    heaptally_snapshot *present = NULL;
    int result = snapshot ? 0 : heaptally_snapshot_take(NULL, &present);
    if (result == -ENODATA)
        return error_set(error, ENODATA, "no tracker runs; call heaptally_start first");
    if (result < 0)
        return error_set_system(error, -result, "cannot take a snapshot");
    struct profile *profile = NULL;
    result = read_snapshot(snapshot ? snapshot : present, &profile, error);
    heaptally_snapshot_free(present);
    return result < 0 ? result : make_report(settings, profile, report, error);
}

/* Reads the file if there is a path, and otherwise the snapshot. */
static int open_report(const char *path, const heaptally_snapshot *snapshot,
                       const heaptally_report_options *options, heaptally_report **report,
                       struct error *error)
{
    if (!report)
        return call_refuse_null("report", error);
    *report = NULL;
    struct report_settings settings;
    struct profile *profile;
    int result = settings_read(&settings, options, error);
    if (result == 0 && !path)
        result = settings_report_snapshot(&settings, snapshot, report, error);
    else if (result == 0 && (result = profile_read(path, &profile, error)) == 0)
        result = make_report(&settings, profile, report, error);
    settings_free(&settings);
    return result;
}

int heaptally_report_from_snapshot(const heaptally_snapshot *snapshot,
                                   const heaptally_report_options *options,
                                   heaptally_report **report)
{
    struct library_call call;
    call_begin(&call);
    return call_end(&call, open_report(NULL, snapshot, options, report, &call.error));
}

int heaptally_report_from_file(const char *path, const heaptally_report_options *options,
                               heaptally_report **report)
{
    struct library_call call;
    call_begin(&call);
    if (report)
        *report = NULL;
    return call_end(&call, path ? open_report(path, NULL, options, report, &call.error)
                                : call_refuse_null("path", &call.error));
}

void heaptally_report_free(heaptally_report *report)
{
    if (!report)
        return;
    struct library_call call;
    call_begin(&call);
    if (report->analysis)
        analysis_destroy(report->analysis);
    profile_free(report->profile);
    free(report);
    call_end(&call, 0);
}

static int find_frame(const struct analysis *analysis, uint32_t node, size_t index,
                      heaptally_frame *frame, struct error *error)
{
    bool is_known = node < analysis->node_count && analysis->nodes[node].frame;
    struct stack_walk walk = stack_walk_from(analysis, is_known ? node : FORMAT_NO_STACK);
    bool is_past_site = false;
    for (uint32_t id; (id = stack_walk_next(&walk)); index--) {
        const struct analysis_location *location = &analysis->locations[id];
        if (index == 0) {
            *frame = (heaptally_frame){.function = location->function,
                                       .file = location->file,
                                       .module = analysis->modules[location->module].path,
                                       .address = location->address,
                                       .line = location->line,
                                       .inlined = location->inlined,
                                       .is_site = !is_past_site && !location->plumbing};
            return 0;
        }
        is_past_site |= !location->plumbing;
    }
    return error_set(error, ENOENT, "stack %u has no such frame", node);
}

int heaptally_report_frame(const heaptally_report *report, uint32_t stack, size_t index,
                           heaptally_frame *frame)
{
    struct library_call call;
    call_begin(&call);
    heaptally_frame ours = {0};
    int result = report ? find_frame(report->analysis, stack, index, &ours, &call.error)
                        : call_refuse_null("report", &call.error);
    if (sized_write(frame, &ours, sizeof ours) < 0)
        result = error_set(&call.error, EINVAL, "`frame` is NULL, or its size is not its sizeof");
    return call_end(&call, result);
}
