#include "analyzer/process/launch/relatives.h"
#include "analyzer/report/formats/verdicts.h"
#include "cli/reporting/reporting.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

enum { DEFAULT_SITE_LIMIT = 10 };

/* The flags for the budgets come first, so that enum budget_id indexes them. */
static const struct flag budget_flag_list[] = {
    [BUDGET_PEAK] = {"max-peak", 0, "SIZE", VALUE_LIMIT,
                     .help = "The most that may be live at once"},
    [BUDGET_LIVE] = {"max-live", 0, "SIZE", VALUE_LIMIT,
                     .help = "The most that may still be allocated at the end"},
    [BUDGET_LOST] = {"max-lost", 0, "SIZE", VALUE_LIMIT,
                     .help = "The most that may be unreachable; needs run --find-lost"},
    [BUDGET_ALLOCATIONS] = {"max-allocations", 0, "N", VALUE_COUNT,
                            .help = "The most allocations that may be made"},
    [BUDGET_RESIDENT] = {"max-resident", 0, "SIZE", VALUE_LIMIT,
                         .help = "The most that may be resident at once, as the kernel counts it"},
    {"baseline", 0, "FILE", VALUE_FILE,
     .help = "Hold the first four to those of an earlier profile"},
    {"tolerance", 0, "PERCENT", VALUE_PERCENT,
     .help = "By how much the baseline may be exceeded (default: 0%)"},
    {"children",
     .help = "Hold every process of the same run to the budgets, and show one that fails"},
    {"suppress", 0, "FILE", VALUE_FILE,
     "Do not count the stacks that this file matches: patterns, or the suppressions of "
     "LeakSanitizer or Valgrind",
     .repeats = true},
    {0},
};

static const struct flag_group budget_flags = {.title = "Budgets", .flags = budget_flag_list};

static const struct flag_group result_flags = {
    .title = "Output options",
    .flags =
        (const struct flag[]){
            {"output", 'o', "FILE", VALUE_FILE,
             .help = "Write to a file, whose extension implies the format"},
            {"format", 0, "FORMAT", VALUE_CHOICE, "The format",
             .choices = (const char *const[]){"text", "json", NULL}},
            {"rows", 'n', "N", VALUE_COUNT,
             .help = "Name N sites for each budget that is exceeded, or all with 0 (default: 10)"},
            {0},
        },
};

static int read_budgets(const struct arguments *arguments, struct budgets *budgets)
{
    bool has_baseline = arguments_has(arguments, "baseline");
    bool has_any = has_baseline;
    for (enum budget_id budget = 0; budget < BUDGET_COUNT; budget++) {
        budgets->has_limit[budget] = arguments_has(arguments, budget_flag_list[budget].name);
        budgets->limit[budget] = arguments_number(arguments, budget_flag_list[budget].name, 0);
        has_any |= budgets->has_limit[budget];
    }
    budgets->tolerance_millionths = arguments_number(arguments, "tolerance", 0);
    budgets->site_limit = arguments_number(arguments, "rows", DEFAULT_SITE_LIMIT);
    budgets->naming.strip_home = arguments_has(arguments, "strip-home");
    if (!has_baseline && arguments_has(arguments, "tolerance"))
        return fail_usage(arguments, "--tolerance needs --baseline FILE");
    if (!has_any)
        return fail_usage(arguments, "there is nothing to check; give a budget such as "
                                     "--max-peak 100MiB, or --baseline FILE");
    return STATUS_DONE;
}

static int write_judgement(const struct arguments *arguments, const struct judgement *judgement)
{
    struct output output;
    if (reporting_open_output(arguments, &output) != STATUS_DONE)
        return STATUS_ERROR;
    reporting_warn(judgement->analysis, !reporting_wants_json(arguments), output.stream);
    if (reporting_wants_json(arguments))
        verdicts_write_json(output.stream, judgement);
    else
        verdicts_write_text(output.stream, judgement, report_style_of(output.stream));
    struct error error;
    if (reporting_close_output(&output, 0, &error) != STATUS_DONE)
        return STATUS_ERROR;
    return judgement->exceeded_count ? STATUS_OVER_BUDGET : STATUS_DONE;
}

static int judge(const struct arguments *arguments, const struct inputs *inputs,
                 struct budgets *budgets)
{
    struct judgement judgement;
    struct error error;
    progress_show("adding up the stacks");
    int result = budgets_judge(inputs->profiles[0], budgets, &judgement, &error);
    /* The warnings say why a profile is incomplete. */
    if (result == -ENODATA)
        reporting_warn(judgement.change ? judgement.change : judgement.analysis, false, stdout);
    if (result == 0)
        reporting_warn_of_unused(judgement.analysis, budgets->naming.ignore, "--ignore");
    int status = result < 0 ? fail(&error) : write_judgement(arguments, &judgement);
    judgement_free(&judgement);
    return status;
}

struct family_check {
    struct inputs *inputs;
    struct budgets *budgets;
    struct error error;
    char path[PATH_MAX];
};

/* Makes the relative the first input. Returns 1 if it does not pass, so that it stays there. */
static int try_relative(void *context, const char *path)
{
    struct family_check *check = context;
    struct judgement judgement;
    snprintf(check->path, sizeof check->path, "%s", path);
    check->inputs->items[0].path = check->path;
    int result = inputs_read(check->inputs, 0, &check->error);
    if (result < 0)
        return result;
    result = budgets_judge(check->inputs->profiles[0], check->budgets, &judgement, &check->error);
    bool passes = result == 0 && !judgement.exceeded_count;
    judgement_free(&judgement);
    return !passes;
}

/* Judges the first of the run's other processes that does not pass, or else the named one. */
static int judge_with_children(const struct arguments *arguments, struct inputs *inputs,
                               struct budgets *budgets)
{
    struct family_check check = {.inputs = inputs, .budgets = budgets};
    const char *path = inputs->items[0].path;
    int result =
        relatives_visit(path, &inputs->profiles[0]->process, try_relative, &check, &check.error);
    inputs->items[0].path = path;
    if (result == 0 && check.path[0])
        result = inputs_read(inputs, 0, &check.error);
    return result < 0 ? fail(&check.error) : judge(arguments, inputs, budgets);
}

static int read_suppressions(const struct arguments *arguments, struct suppressions *suppressions)
{
    struct error error;
    for (const struct argument *each = NULL; (each = arguments_next(arguments, "suppress", each));)
        if (suppressions_add_file(suppressions, each->text, &error) < 0)
            return fail(&error);
    return STATUS_DONE;
}

static void warn_of_unused(const struct suppressions *suppressions)
{
    for (size_t i = 0; i < suppressions->entries.count; i++)
        if (!suppressions->entries.items[i].was_used)
            print_warning("%s was never used", suppressions->entries.items[i].label);
}

static int run_check(const struct arguments *arguments)
{
    struct patterns ignore = {0};
    struct suppressions suppress = {0};
    struct budgets budgets = {.suppress = &suppress, .naming.ignore = &ignore};
    struct inputs inputs = {0};
    const char *baseline = arguments_text(arguments, "baseline");
    int status = read_budgets(arguments, &budgets);
    if (status == STATUS_DONE)
        status = reporting_read_patterns(arguments, "ignore", "ignore-file", &ignore);
    if (status == STATUS_DONE)
        status = read_suppressions(arguments, &suppress);
    if (status == STATUS_DONE)
        status = inputs_load(&inputs, arguments, 1, 1);
    if (status == STATUS_DONE && baseline)
        status = inputs_load_file(&inputs, baseline);
    budgets.baseline = inputs.count > 1 ? inputs.profiles[1] : NULL;
    if (status == STATUS_DONE && arguments_has(arguments, "children"))
        status = judge_with_children(arguments, &inputs, &budgets);
    else if (status == STATUS_DONE)
        status = judge(arguments, &inputs, &budgets);
    if (status != STATUS_ERROR)
        warn_of_unused(&suppress);
    inputs_free(&inputs);
    patterns_free(&ignore);
    suppressions_free(&suppress);
    return status;
}

const struct command check_command = {
    .name = "check",
    .summary = "Fail a CI job when a memory budget is exceeded",
    .usage = "[OPTIONS] PROFILE",
    .description =
        "Ends with status 0 if the profile keeps to every budget, and otherwise with 1, naming the "
        "sites responsible. Blocks that libc, libstdc++ or the loader keep for themselves do not "
        "count as live or lost. A SIZE may also be a share of the memory at hand, such as 50%, or "
        "unlimited.\n"
        "It never passes on missing evidence: an incomplete profile (as when the program has an "
        "allocator that was not tracked), --max-lost without a scan, "
        "and the peak of a sample profile all end with status 2.",
    .operands = OPERANDS_PROFILES,
    .groups = {&budget_flags, &naming_flags, &result_flags, &input_flags},
    .examples =
        {
            {"Allow no leak, and a peak of 200 MiB",
             "heaptally check --max-live 0 --max-peak 200MiB tests.tally"},
            {"Allow 5% more than the main branch needed",
             "heaptally check --baseline main.tally --tolerance 5% tests.tally"},
        },
    .run = run_check,
};
