#include "analyzer/analysis/queries/budget.h"

#include "analyzer/analysis/sites/plumbing.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { SMALL_BLOCK_BYTES = 16 };

const struct budget_kind budget_kinds[BUDGET_COUNT] = {
    [BUDGET_PEAK] = {"peak", VIEW_PEAK, false},
    [BUDGET_LIVE] = {"live", VIEW_LIVE, true},
    [BUDGET_LOST] = {"lost", VIEW_LOST, true},
    [BUDGET_ALLOCATIONS] = {"allocations", VIEW_ALLOCATIONS, false},
    [BUDGET_RESIDENT] = {"resident", VIEW_PEAK, false},
};

/* What is left out of one budget in one analysis. */
struct exemptions {
    bool *stacks;
    struct figures kept, suppressed;
};

static bool find_exemptions(const struct analysis *analysis, struct suppressions *suppress,
                            const struct budget_kind *kind, struct exemptions *exemptions)
{
    enum measure measure = views[kind->view].measure;
    bool *is_suppressed = suppressions_match(suppress, analysis, kind->view);
    *exemptions = (struct exemptions){.stacks = calloc(analysis->stack_count, sizeof(bool))};
    bool ok = is_suppressed && exemptions->stacks;
    for (uint32_t id = 1; ok && id < analysis->stack_count; id++) {
        if (!analysis_stack_value(analysis, id, measure, SIDE_NET))
            continue;
        bool is_kept = kind->spares_kept && plumbing_keeps(analysis, analysis->stacks[id].node);
        exemptions->stacks[id] = is_kept || is_suppressed[id];
        if (exemptions->stacks[id]) {
            struct figures figures;
            analysis_stack_figures(analysis, id, SIDE_NET, &figures);
            figures_add(is_kept ? &exemptions->kept : &exemptions->suppressed, &figures, 1);
        }
    }
    free(is_suppressed);
    return ok;
}

static bool is_sum_of_samples(const struct analysis *analysis, const struct budget_kind *kind)
{
    return kind->view == VIEW_LOST ? analysis->stacks_estimated : analysis->totals_estimated;
}

static bool measure_figure(const struct analysis *analysis, struct suppressions *suppress,
                           const struct budget_kind *kind, struct budget_figure *figure)
{
    struct exemptions exemptions;
    bool ok = find_exemptions(analysis, suppress, kind, &exemptions);
    free(exemptions.stacks);
    enum measure measure = views[kind->view].measure;
    struct figures counted = analysis->totals;
    if (is_sum_of_samples(analysis, kind)) {
        figures_remove_part(&counted, &exemptions.kept);
        figures_remove_part(&counted, &exemptions.suppressed);
    } else {
        /* One sampled buffer of stdout stands for a whole interval. Taken from an exact total, it
         * would hide a leak of that size, so subtract two standard errors less than the estimate.
         */
        int64_t *kept = &exemptions.kept.value[measure];
        *kept =
            larger(0, *kept - llround(fmin(2 * figures_error(&exemptions.kept, measure), 0x1p62)));
        counted.value[measure] =
            larger(0, counted.value[measure] - *kept - exemptions.suppressed.value[measure]);
        counted.variance[measure] = exemptions.suppressed.variance[measure];
    }
    *figure = (struct budget_figure){
        .counted = measure_whole(measure, counted.value[measure]),
        .kept = measure_whole(measure, exemptions.kept.value[measure]),
        .suppressed = measure_whole(measure, exemptions.suppressed.value[measure]),
        .error = figures_error(&counted, measure),
        .is_estimate = is_sum_of_samples(analysis, kind) || counted.variance[measure] > 0,
    };
    return ok;
}

static int require_evidence(const struct analysis *analysis, enum budget_id budget,
                            struct error *error)
{
    const struct profile_process *process = &analysis->sources[0].profile->process;
    /* The kernel counts also what went past the hooks. */
    if (process->gaps & (budget == BUDGET_RESIDENT ? FORMAT_GAP_EXEC : ~0U))
        return error_set(error, ENODATA,
                         "the profile of %s (pid %u) is incomplete and proves nothing",
                         process->program, process->pid);
    if (budget == BUDGET_RESIDENT && !process->resident.peak_bytes)
        return error_set(error, ENODATA,
                         "the profile of %s (pid %u) lacks the resident size: it is from an "
                         "earlier release, or /proc could not be read",
                         process->program, process->pid);
    if (!analysis_has_view(analysis, budget_kinds[budget].view, error))
        return -ENODATA;
    if (budget == BUDGET_PEAK && process->mode == FORMAT_MODE_SAMPLE)
        return error_set(error, ENODATA,
                         "%s (pid %u) was recorded in sample mode, whose peak is too rough to "
                         "judge; record it with --mode exact or --mode count",
                         process->program, process->pid);
    return 0;
}

/* Sampling can miss a whole interval, so an estimate cannot prove a limit smaller than that. */
static int require_resolution(const struct analysis *analysis, const struct verdict *verdict,
                              struct error *error)
{
    const struct profile_process *process = &analysis->sources[0].profile->process;
    const struct budget_kind *kind = &budget_kinds[verdict->budget];
    uint64_t unseen = process->interval_bytes;
    if (verdict->budget == BUDGET_ALLOCATIONS)
        unseen /= SMALL_BLOCK_BYTES;
    if (!is_sum_of_samples(analysis, kind) || (uint64_t)verdict->limit >= unseen)
        return 0;
    return error_set(
        error, ENODATA,
        "%s (pid %u) was sampled too coarsely to show that it keeps to --max-%s %" PRId64
        "; record it with --mode exact",
        process->program, process->pid, kind->name, verdict->limit);
}

static int find_sites(struct verdict *verdict, const struct budgets *budgets, struct error *error)
{
    const struct budget_kind *kind = &budget_kinds[verdict->budget];
    struct exemptions exemptions;
    int status = find_exemptions(verdict->analysis, budgets->suppress, kind, &exemptions)
                     ? 0
                     : error_no_memory(error);
    verdict->query = (struct rows_query){
        .view = kind->view,
        .limit = budgets->site_limit,
        .only_positive = true,
        .brief = true,
        .excluded = exemptions.stacks,
    };
    if (status == 0)
        status = rows_select(verdict->analysis, &verdict->query, &verdict->sites, error);
    verdict->query.excluded = NULL;
    free(exemptions.stacks);
    return status;
}

static int add_verdict(struct judgement *judgement, const struct budgets *budgets,
                       struct verdict draft, struct error *error)
{
    int status = require_evidence(judgement->analysis, draft.budget, error);
    if (status < 0)
        return status;
    struct verdict *verdict = &judgement->verdicts[judgement->verdict_count++];
    *verdict = draft;
    if (draft.budget == BUDGET_RESIDENT)
        verdict->figure.counted =
            judgement->analysis->sources[0].profile->process.resident.peak_bytes;
    else if (!measure_figure(judgement->analysis, budgets->suppress, &budget_kinds[draft.budget],
                             &verdict->figure))
        return error_no_memory(error);
    verdict->is_exceeded = verdict->figure.counted > verdict->limit;
    judgement->exceeded_count += verdict->is_exceeded;
    if (draft.budget == BUDGET_RESIDENT)
        return 0;
    return verdict->is_exceeded ? find_sites(verdict, budgets, error)
                                : require_resolution(judgement->analysis, verdict, error);
}

static int64_t at_most_int64(unsigned __int128 value)
{
    return value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

static int add_baseline_verdict(struct judgement *judgement, const struct budgets *budgets,
                                enum budget_id budget, struct error *error)
{
    const struct budget_kind *kind = &budget_kinds[budget];
    if (!analysis_has_view(judgement->baseline, kind->view, NULL))
        return 0;
    int status = require_evidence(judgement->baseline, budget, error);
    if (status < 0)
        return status;
    struct budget_figure before;
    if (!measure_figure(judgement->baseline, budgets->suppress, kind, &before))
        return error_no_memory(error);
    unsigned __int128 allowance =
        (unsigned __int128)before.counted * budgets->tolerance_millionths / 1000000;
    struct verdict verdict = {
        .budget = budget,
        .limit = at_most_int64(before.counted + allowance),
        .has_baseline = true,
        .baseline = before.counted,
        .analysis = judgement->change,
    };
    return add_verdict(judgement, budgets, verdict, error);
}

static int analyse(const struct profile *profile, const struct budgets *budgets,
                   struct judgement *judgement, struct error *error)
{
    const struct profile *both[] = {budgets->baseline, profile};
    struct analysis_options options = {.ignore = budgets->naming.ignore,
                                       .strip_home = budgets->naming.strip_home};
    int status = analysis_create(&profile, 1, &options, &judgement->analysis, error);
    if (status < 0 || !budgets->baseline)
        return status;
    status = analysis_create(both, 1, &options, &judgement->baseline, error);
    options.diff = true;
    return status < 0 ? status : analysis_create(both, 2, &options, &judgement->change, error);
}

int budgets_judge(const struct profile *profile, const struct budgets *budgets,
                  struct judgement *judgement, struct error *error)
{
    *judgement = (struct judgement){.tolerance_millionths = budgets->tolerance_millionths};
    int status = analyse(profile, budgets, judgement, error);
    for (enum budget_id budget = 0; status == 0 && budget < BUDGET_COUNT; budget++) {
        struct verdict verdict = {.budget = budget,
                                  .limit = at_most_int64(budgets->limit[budget]),
                                  .analysis = judgement->analysis};
        if (budgets->follows_exec && budget_kinds[budget].spares_kept && !profile->process.gaps &&
            profile->process.state == FORMAT_STATE_REPLACED)
            continue;
        if (budgets->has_limit[budget])
            status = add_verdict(judgement, budgets, verdict, error);
        if (status == 0 && budgets->baseline && budget != BUDGET_RESIDENT)
            status = add_baseline_verdict(judgement, budgets, budget, error);
    }
    return status;
}

void judgement_free(struct judgement *judgement)
{
    for (size_t i = 0; i < judgement->verdict_count; i++)
        rows_free(&judgement->verdicts[i].sites);
    analysis_destroy(judgement->analysis);
    analysis_destroy(judgement->baseline);
    analysis_destroy(judgement->change);
    *judgement = (struct judgement){0};
}
