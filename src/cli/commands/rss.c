#include "analyzer/process/inspect/rss.h"
#include "analyzer/report/common/rss.h"
#include "cli/reporting/reporting.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"

#include <errno.h>
#include <unistd.h>

static int write_report(const struct arguments *arguments, const struct analysis *analysis,
                        const struct rss *rss)
{
    bool is_json = reporting_wants_json(arguments);
    size_t row_limit = arguments_number(
        arguments, "rows", report_format_named(is_json ? "json" : "text")->default_row_limit);
    struct output output;
    if (reporting_open_output(arguments, &output) != STATUS_DONE)
        return STATUS_ERROR;
    struct error error;
    struct rss_report report;
    int result = rss_report_prepare(&report, analysis, rss, row_limit, &error);
    if (result == 0 && is_json)
        rss_report_write_json(output.stream, &report);
    else if (result == 0)
        rss_report_write_text(output.stream, &report, report_style_of(output.stream));
    rss_report_free(&report);
    return reporting_close_output(&output, result, &error);
}

static int measure_and_write(const struct arguments *arguments, const struct inputs *inputs,
                             const struct analysis_options *options)
{
    struct input *input = &inputs->items[0];
    const struct profile *profile = inputs->profiles[0];
    if (!input_is_recording(input)) {
        print_error("process %d is no longer tracked; use 'heaptally attach --pid %d'", input->pid,
                    input->pid);
        return STATUS_ERROR;
    }
    struct error error;
    struct rss rss;
    struct analysis *analysis = NULL;
    progress_show("reading the pages of process %d", input->pid);
    int result = rss_measure(input->pid, input->descriptor, profile, &rss, &error);
    if (result == 0)
        result = analysis_create(&profile, 1, options, &analysis, &error);
    int status = result < 0 ? fail(&error) : write_report(arguments, analysis, &rss);
    if (result == 0)
        analysis_destroy(analysis);
    rss_free(&rss);
    return status;
}

static int run_rss(const struct arguments *arguments)
{
    if (!arguments_has(arguments, "pid"))
        return fail_usage(arguments, "rss needs a running process: --pid PID");
    struct inputs inputs = {0};
    struct reporting_filters filters;
    int status = reporting_read_filters(&filters, arguments);
    if (status == STATUS_DONE)
        status = inputs_load(&inputs, arguments, 1, 1);
    if (status == STATUS_DONE)
        status = measure_and_write(arguments, &inputs, &filters.options);
    inputs_free(&inputs);
    reporting_free_filters(&filters);
    return status;
}

static const struct flag_group rss_flags = {
    .title = "Options",
    .flags =
        (const struct flag[]){
            {"pid", 'p', "PID", VALUE_PID, .help = "The process, which must be tracked"},
            {"rows", 'n', "N", VALUE_COUNT,
             .help = "Show the N largest sites and files, or all with 0 (default: 10 in text, 1000 "
                     "in JSON)"},
            {"output", 'o', "FILE", VALUE_FILE, .help = "Write to a file; .json implies JSON"},
            {"format", 0, "FORMAT", VALUE_CHOICE, "The format",
             .choices = (const char *const[]){"text", "json", NULL}},
            SYMBOLS_FLAG,
            {0},
        },
};

const struct command rss_command = {
    .name = "rss",
    .summary = "Say what the resident memory of a process consists of",
    .usage = "[OPTIONS] --pid PID",
    .description =
        "Splits the resident memory of a tracked process into live heap, allocator slack, other "
        "anonymous memory, thread stacks, mapped files and heaptally's own. Each resident page is "
        "counted once. The process is not paused.\n"
        "In exact mode it also shows how much of each site's blocks is resident, and so which "
        "memory was never touched. With run --mmap it does the same for anonymous mappings.",
    .operands = OPERANDS_NONE,
    .groups = {&rss_flags, &naming_flags},
    .examples =
        {
            {"Why is RSS higher than the heap", "heaptally rss --pid 4242"},
            {"The same for a script", "heaptally rss --pid 4242 --format json"},
        },
    .run = run_rss,
};
