#include "analyzer/holders/scan/holders.h"
#include "analyzer/profile/write/writer.h"
#include "analyzer/report/formats/holders_report.h"
#include "analyzer/util/strings.h"
#include "cli/reporting/reporting.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"

#include <errno.h>
#include <math.h>

enum { BAR_COLUMNS = 20 };

static void show_progress(void *unused, const char *step, double share)
{
    (void)unused;
    const int done = (int)lround(share * BAR_COLUMNS);
    progress_show("[%.*s%*s] %s", done, "####################", BAR_COLUMNS - done, "", step);
}

/* Gives the input its profile. */
static int scan(struct inputs *inputs, struct error *error)
{
    struct input *input = &inputs->items[0];
    if (!input_is_recording(input))
        return error_set(error, ESRCH,
                         "process %d is no longer tracked; use 'heaptally attach --pid %d'",
                         input->pid, input->pid);
    const struct holders_request request = {.pid = input->pid,
                                            .descriptor = input->descriptor,
                                            .symbolizer = inputs->symbolizer,
                                            .progress = show_progress};
    show_progress(NULL, "stopping the process", 0);
    return holders_scan(&request, &inputs->profiles[0], error);
}

static int store(const struct profile *profile, const char *path)
{
    struct error error;
    if (profile_write(profile, path, &error) < 0)
        return fail(&error);
    print_note("saved %s; 'heaptally holders %s' shows it", path, path);
    return STATUS_DONE;
}

static int run_holders(const struct arguments *arguments)
{
    const char *path = arguments_text(arguments, "output");
    const bool stores =
        path && ends_with(path, FORMAT_EXTENSION) && !arguments_has(arguments, "format");
    if (stores && !arguments_has(arguments, "pid"))
        return fail_usage(arguments,
                          "only a new scan can be stored; name its process with --pid PID");
    struct reporting_filters filters;
    struct inputs inputs = {0};
    struct error error;
    int status = reporting_read_filters(&filters, arguments);
    if (status == STATUS_DONE)
        status = inputs_open(&inputs, arguments, 1, 1);
    if (status == STATUS_DONE &&
        (inputs.items[0].pid ? scan(&inputs, &error) : inputs_read(&inputs, 0, &error)) < 0)
        status = fail(&error);
    progress_end();
    if (status == STATUS_DONE && stores)
        status = store(inputs.profiles[0], path);
    else if (status == STATUS_DONE)
        status = reporting_write(arguments, &inputs, &filters.options, holders_report_write);
    inputs_free(&inputs);
    reporting_free_filters(&filters);
    return status;
}

static const struct flag_group row_flags = {
    .title = "What to show",
    .flags =
        (const struct flag[]){
            {"rows", 'n', "N", VALUE_COUNT,
             .help = "Show the N largest rows under each row, or all with 0 (default: 10 in text, "
                     "1000 in JSON, else all)"},
            {0},
        },
};

const struct command holders_command = {
    .name = "holders",
    .summary = "Say which variables and containers hold the memory",
    .usage = "[OPTIONS] PROFILE",
    .description =
        "With --pid, follows the pointers in a process that is tracked in exact or count mode. It "
        "shows what each global, thread-local or stack variable retains, down to its members, and "
        "which blocks are lost. The process pauses for as long as a fork takes.\n"
        "-o FILE.tally stores the scan, with names and sizes but none of the program's data. With "
        "such a file as PROFILE, it shows that scan; 'heaptally diff' compares two.",
    .operands = OPERANDS_PROFILES,
    .groups = {&row_flags, &filter_flags, &naming_flags, &output_flags, &input_flags},
    .examples =
        {
            {"Which container holds the memory", "heaptally holders --pid 4242"},
            {"Who keeps what one function allocates",
             "heaptally holders --pid 4242 --focus make_client"},
            {"Keep a scan, to compare with a later one",
             "heaptally holders --pid 4242 -o noon.tally"},
        },
    .run = run_holders,
};
