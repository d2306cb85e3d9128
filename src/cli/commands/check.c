#include "cli/commands/check_many.h"
#include "cli/reporting/reporting.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"

#include <errno.h>

enum { DEFAULT_SITE_LIMIT = 10, MOST_GAP_LINES = 10 };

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
     .help = "Hold the first four to those of an earlier profile, or of a directory of them"},
    {"tolerance", 0, "PERCENT", VALUE_PERCENT,
     .help = "By how much the baseline may be exceeded (default: 0%)"},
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
    int result = budgets_judge(inputs->profiles[inputs->count - 1], budgets, &judgement, &error);
    /* The warnings say why a profile is incomplete. */
    if (result == -ENODATA)
        reporting_warn(judgement.change ? judgement.change : judgement.analysis, false, stdout);
    if (result == 0)
        reporting_warn_of_unused(judgement.analysis, budgets->naming.ignore, "--ignore");
    int status = result < 0 ? fail(&error) : write_judgement(arguments, &judgement);
    judgement_free(&judgement);
    return status;
}

static int write_joint_verdict(const struct arguments *arguments, const struct joint_verdict *joint)
{
    for (size_t i = 0; i < joint->gaps.count && i < MOST_GAP_LINES; i++)
        (joint->failed_count ? print_warning : print_error)("%s", joint->gaps.items[i]);
    if (joint->gaps.count > MOST_GAP_LINES)
        print_hint("Evidence is missing in %zu more cases.", joint->gaps.count - MOST_GAP_LINES);
    if (joint->gaps.count && !joint->failed_count) {
        print_hint("The other %zu are within budget. --program, --ended and --no-killed leave "
                   "processes out.",
                   joint->judged_count);
        return STATUS_ERROR;
    }
    if (!joint->judged_count) {
        print_error("no process could be judged: %s",
                    joint->newcomer_count ? "the baseline has none of their programs"
                                          : "each ended in exec; add --children");
        return STATUS_ERROR;
    }
    struct output output;
    struct error error;
    if (reporting_open_output(arguments, &output) != STATUS_DONE)
        return STATUS_ERROR;
    if (reporting_wants_json(arguments))
        verdicts_write_joint_json(output.stream, joint);
    else
        verdicts_write_joint_text(output.stream, joint, report_style_of(output.stream));
    if (reporting_close_output(&output, 0, &error) != STATUS_DONE)
        return STATUS_ERROR;
    return joint->failed_count ? STATUS_OVER_BUDGET : STATUS_DONE;
}

/* The inputs hold the profiles of the baseline. */
static int judge_roster(const struct arguments *arguments, const struct roster *roster,
                        struct inputs *inputs, struct budgets *budgets)
{
    int status;
    if (roster->entries.count == 1 && roster->entries.items[0].is_named &&
        !roster->left_out.count && inputs->count <= 1 && !arguments_has(arguments, "children")) {
        budgets->baseline = inputs->count ? inputs->profiles[0] : NULL;
        if ((status = gather_read_all(inputs, roster)) != STATUS_DONE)
            return status;
        gather_mention_children(arguments, roster, inputs->profiles[inputs->count - 1]);
        return judge(arguments, inputs, budgets);
    }
    struct joint_verdict joint = {0};
    if ((status = check_many(arguments, roster, inputs, budgets, &joint)) == STATUS_DONE)
        status = write_joint_verdict(arguments, &joint);
    joint_verdict_free(&joint);
    return status;
}

static int read_baseline(const struct arguments *arguments, struct inputs *inputs,
                         struct roster *roster)
{
    struct argument operand = {.text = arguments_text(arguments, "baseline")};
    int status = operand.text ? gather_roster(arguments, &operand, 1, roster) : STATUS_DONE;
    return operand.text && status == STATUS_DONE ? gather_read_all(inputs, roster) : status;
}

static int gather_and_judge(const struct arguments *arguments, struct budgets *budgets)
{
    struct gathering gathering = {0};
    struct roster *baseline = &gathering.sides[0], *judged = &gathering.sides[1];
    int status = inputs_begin(&gathering.inputs, arguments, 1, INPUTS_ANY_NUMBER);
    if (status == STATUS_DONE)
        status = gather_roster(arguments, arguments->items, arguments->count, judged);
    if (status == STATUS_DONE)
        status = read_baseline(arguments, &gathering.inputs, baseline);
    if (status == STATUS_DONE)
        status = judge_roster(arguments, judged, &gathering.inputs, budgets);
    gathering_free(&gathering);
    return status;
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
    int status = read_budgets(arguments, &budgets);
    if (status == STATUS_DONE)
        status = reporting_read_patterns(arguments, "ignore", "ignore-file", &ignore);
    if (status == STATUS_DONE)
        status = read_suppressions(arguments, &suppress);
    if (status == STATUS_DONE)
        status = gather_and_judge(arguments, &budgets);
    if (status != STATUS_ERROR)
        warn_of_unused(&suppress);
    patterns_free(&ignore);
    suppressions_free(&suppress);
    return status;
}

const struct command check_command = {
    .name = "check",
    .summary = "Fail a CI job when a memory budget is exceeded",
    .usage = "[OPTIONS] PROFILE...",
    .description =
        "Ends with status 0 if the profile keeps to every budget, and otherwise with 1, naming the "
        "sites responsible. Blocks that libc, libstdc++ or the loader keep for themselves do not "
        "count as live or lost. A SIZE may also be a share of the memory at hand, such as 50%, or "
        "unlimited.\n"
        "With several profiles, a directory or --children, each process is held to the budgets, "
        "and "
        "those that exceed one are named.\n"
        "It never passes on missing evidence: an incomplete profile (as when the program has an "
        "allocator that was not tracked), --max-lost without a scan, "
        "and the peak of a sample profile all end with status 2.",
    .operands = OPERANDS_PROFILES,
    .groups = {&budget_flags, &process_flags, &naming_flags, &result_flags, &input_flags},
    .examples =
        {
            {"Allow no leak, and a peak of 200 MiB",
             "heaptally check --max-live 0 --max-peak 200MiB tests.tally"},
            {"Name the tests that lose memory, after run --find-lost -o tests.tally -- ctest",
             "heaptally check --max-lost 0 --children tests.tally"},
            {"Allow 5% more than the main branch needed",
             "heaptally check --baseline main.tally --tolerance 5% tests.tally"},
        },
    .run = run_check,
};
