#include "cli/reporting/reporting.h"

static int run_report(const struct arguments *arguments)
{
    return reporting_run(arguments, false);
}

const struct command report_command = {
    .name = "report",
    .summary = "Show or export a profile",
    .usage = "[OPTIONS] PROFILE...",
    .description =
        "Ranks the lines of your code by what they held at the peak, or by another view. A PROFILE "
        "is a file, a directory of them, or --pid for a running process. Several are merged by "
        "symbol.\n"
        "The views: peak (live at the process's peak), live (still allocated), max (each stack's "
        "own highest), allocated (bytes), allocations (calls), temporary (freed before the thread "
        "allocated again), growth (sustained rate), lost (needs run --find-lost) and mapped (needs "
        "run --mmap).",
    .operands = OPERANDS_PROFILES,
    .groups = {&view_flags, &time_flags, &filter_flags, &process_flags, &naming_flags,
               &output_flags, &input_flags},
    .examples =
        {
            {"Which lines made the peak", "heaptally report app.tally"},
            {"What was never freed, with whole stacks",
             "heaptally report --view live --by stack app.tally"},
            {"What is growing in a running process", "heaptally report --view growth --pid 4242"},
            {"What was live after three seconds", "heaptally report --at 3s app.tally"},
            {"What a window left behind",
             "heaptally report --view live --from 2s --to 4s app.tally"},
            {"Blame the callers of your own wrapper",
             "heaptally report --ignore xmalloc app.tally"},
            {"Which worker of a server holds most",
             "heaptally report --view live --by process --children --pid 4242"},
            {"A page to send to someone", "heaptally report -o report.html app.tally"},
        },
    .run = run_report,
};
