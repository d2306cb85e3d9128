#include "cli/reporting/reporting.h"

static int run_diff(const struct arguments *arguments)
{
    return reporting_run(arguments, true);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Show what changed between two profiles",
    .usage = "[OPTIONS] OLD NEW",
    .description =
        "Shows before, after and change for each site, largest change first. Sites are matched by "
        "symbol, so the two may come from different runs and different builds. A change that "
        "sampling alone may explain is marked. Either side may be a directory, whose profiles are "
        "merged.",
    .operands = OPERANDS_PROFILES,
    .groups = {&view_flags, &filter_flags, &process_flags, &naming_flags, &output_flags,
               &input_flags},
    .examples =
        {
            {"What a change did to the peak", "heaptally diff before.tally after.tally"},
            {"What a process has gained since a snapshot",
             "heaptally diff --view live noon.tally --pid 4242"},
            {"A flame graph coloured by change",
             "heaptally diff -o diff.html before.tally after.tally"},
        },
    .run = run_diff,
};
