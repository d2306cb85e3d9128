/* The figures of accounts, shares and stacks. */
#include "analyzer/analysis/model/values.h"

#include "analyzer/analysis/model/shapes.h"

#include <math.h>

static int64_t column_value(const int64_t *column, uint32_t account)
{
    return column ? column[account] : 0;
}

static int64_t mapping_value(const struct profile_figures *figures, enum measure measure)
{
    switch (measure) {
    case MEASURE_MAPPED_BYTES:
        return figures->live_bytes;
    case MEASURE_MAPPED_BLOCKS:
        return figures->live_blocks;
    case MEASURE_MAPPED_MAX_BYTES:
        return larger(figures->max_bytes, figures->live_bytes);
    case MEASURE_MAPPED_ALLOCATED_BYTES:
        return figures->allocated_bytes;
    case MEASURE_MAPPED_ALLOCATED_BLOCKS:
        return figures->allocated_blocks;
    default:
        return 0;
    }
}

static int64_t heap_value(const struct analysis_source *source, uint32_t account,
                          enum measure measure)
{
    const struct profile_figures *figures = &source->profile->accounts[account].figures;
    switch (measure) {
    case MEASURE_LIVE_BYTES:
        return figures->live_bytes;
    case MEASURE_LIVE_BLOCKS:
        return figures->live_blocks;
    case MEASURE_BYTES_AT_PEAK:
        return figures->bytes_at_peak;
    case MEASURE_MAX_BYTES:
        return larger(figures->max_bytes, larger(figures->live_bytes, figures->bytes_at_peak));
    case MEASURE_ALLOCATED_BYTES:
        return figures->allocated_bytes;
    case MEASURE_ALLOCATED_BLOCKS:
        return figures->allocated_blocks;
    case MEASURE_TEMPORARY_BLOCKS:
        return figures->temporary_blocks;
    case MEASURE_BLOCKS_AT_PEAK:
    case MEASURE_REALLOC_CALLS:
    case MEASURE_REALLOC_MOVED_BYTES:
        return shapes_account_value(source, account, measure, NULL);
    case MEASURE_LOST_BYTES:
        return column_value(source->lost_bytes, account);
    case MEASURE_LOST_BLOCKS:
        return column_value(source->lost_blocks, account);
    case MEASURE_GROWTH:
        return column_value(source->growth, account);
    default:
        return 0;
    }
}

int64_t account_value(const struct analysis_source *source, uint32_t account, enum measure measure)
{
    const struct profile_account *original = &source->profile->accounts[account];
    return saturating_add(0, original->kind == FORMAT_ACCOUNT_MAPPED
                                 ? mapping_value(&original->figures, measure)
                                 : heap_value(source, account, measure));
}

bool account_has_more_than_heap(const struct analysis_source *source, uint32_t account)
{
    return source->profile->accounts[account].kind == FORMAT_ACCOUNT_MAPPED ||
           column_value(source->lost_blocks, account) || column_value(source->growth, account);
}

/* A figure that rests on the same samples as the live bytes has the same relative error. */
static double variance_like_live(const struct figures *figures, enum measure measure)
{
    double live_bytes = (double)figures->value[MEASURE_LIVE_BYTES];
    double ratio = live_bytes > 0 ? (double)figures->value[measure] / live_bytes : 0;
    return figures->variance[MEASURE_LIVE_BYTES] * ratio * ratio;
}

struct figures account_figures(const struct analysis_source *source, uint32_t account)
{
    const struct profile *profile = source->profile;
    struct figures figures = {0};
    if (profile->account_variances && profile->accounts[account].kind == FORMAT_ACCOUNT_HEAP)
        figures = figures_of_heap(&profile->accounts[account].figures,
                                  &profile->account_variances[account]);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        figures.value[measure] = account_value(source, account, measure);
    for (enum measure measure = MEASURE_BLOCKS_AT_PEAK;
         profile->account_variances && measure <= MEASURE_REALLOC_MOVED_BYTES; measure++)
        shapes_account_value(source, account, measure, &figures.variance[measure]);
    figures.variance[MEASURE_GROWTH] = profile->window.kind && account
                                           ? profile->window.rate_variances[account]
                                           : variance_like_live(&figures, MEASURE_GROWTH);
    figures.variance[MEASURE_LOST_BYTES] = variance_like_live(&figures, MEASURE_LOST_BYTES);
    return figures;
}

/* What a source's figures are multiplied by. */
static int weight_of(const struct analysis_source *source, enum side side)
{
    if (side == SIDE_NET)
        return source->sign;
    return (side == SIDE_BEFORE) == (source->sign < 0);
}

static enum measure maximum_of(const struct analysis_source *source, uint32_t account)
{
    bool is_mapping = source->profile->accounts[account].kind == FORMAT_ACCOUNT_MAPPED;
    return is_mapping ? MEASURE_MAPPED_MAX_BYTES : MEASURE_MAX_BYTES;
}

int64_t analysis_stack_value(const struct analysis *analysis, uint32_t stack, enum measure measure,
                             enum side side)
{
    int64_t sum = 0;
    for (uint32_t id = analysis->stacks[stack].first_share; id; id = analysis->shares[id].next) {
        const struct analysis_source *source = &analysis->sources[analysis->shares[id].source];
        uint32_t account = analysis->shares[id].account;
        int64_t value = account_value(source, account, measure);
        if (measure == maximum_of(source, account))
            value = saturating_add(value, column_value(source->max_corrections, account));
        sum = saturating_add(sum, weight_of(source, side) * value);
    }
    return sum;
}

static void sum_shares(const struct analysis *analysis, uint32_t stack, enum side side,
                       struct figures *figures)
{
    *figures = (struct figures){0};
    for (uint32_t id = analysis->stacks[stack].first_share; id; id = analysis->shares[id].next) {
        const struct analysis_source *source = &analysis->sources[analysis->shares[id].source];
        uint32_t account = analysis->shares[id].account;
        if (!weight_of(source, side))
            continue;
        struct figures part = account_figures(source, account);
        int64_t *maximum = &part.value[maximum_of(source, account)];
        *maximum = saturating_add(*maximum, column_value(source->max_corrections, account));
        figures_add(figures, &part, weight_of(source, side));
    }
}

static uint64_t interval_of(const struct analysis_source *source)
{
    const struct profile_process *process = &source->profile->process;
    return process->mode == FORMAT_MODE_EXACT ? 0 : process->interval_bytes;
}

/* Raises the variances of `change` to those that the `sampled` process would give to blocks with
 * the `known` figures. */
static void raise_to_sampled_variance(struct figures *change, const struct figures *known,
                                      const struct profile_process *sampled)
{
    double blocks = (double)known->value[MEASURE_ALLOCATED_BLOCKS] / FORMAT_ONE_BLOCK;
    double block_bytes = (double)known->value[MEASURE_ALLOCATED_BYTES] / blocks;
    if (!(blocks > 0 && block_bytes > 0) ||
        (sampled->always_above_bytes && block_bytes >= (double)sampled->always_above_bytes))
        return;
    double odds_of_miss = 1 / expm1(block_bytes / (double)sampled->interval_bytes);
    for (enum measure measure = 0; measure < MEASURE_MAPPED_BYTES; measure++) {
        double scale = measures[measure].unit == UNIT_BLOCKS ? 1.0 / FORMAT_ONE_BLOCK : block_bytes;
        double variance = (double)known->value[measure] * scale * odds_of_miss;
        change->variance[measure] = fmax(change->variance[measure], variance);
    }
}

void analysis_stack_figures(const struct analysis *analysis, uint32_t stack, enum side side,
                            struct figures *figures)
{
    sum_shares(analysis, stack, side, figures);
    if (!analysis->is_diff || side != SIDE_NET)
        return;
    /* A stack that got no sample has no variance of its own, and would seem to have vanished for
     * certain. The side that was recorded more finely shows how much sampling could miss. */
    uint64_t before = interval_of(&analysis->sources[0]),
             after = interval_of(analysis_new_side(analysis));
    if (before == after)
        return;
    struct figures finer;
    sum_shares(analysis, stack, before < after ? SIDE_BEFORE : SIDE_AFTER, &finer);
    raise_to_sampled_variance(
        figures, &finer,
        &analysis->sources[before < after ? analysis->old_count : 0].profile->process);
}

int64_t analysis_share_value(const struct analysis *analysis, uint32_t share, enum measure measure)
{
    const struct analysis_source *source = &analysis->sources[analysis->shares[share].source];
    return source->sign * account_value(source, analysis->shares[share].account, measure);
}

void analysis_share_figures(const struct analysis *analysis, uint32_t share,
                            struct figures *figures)
{
    const struct analysis_source *source = &analysis->sources[analysis->shares[share].source];
    struct figures part = account_figures(source, analysis->shares[share].account);
    *figures = (struct figures){0};
    figures_add(figures, &part, source->sign);
}

static const struct profile_account *account_of(const struct analysis *analysis, uint32_t share)
{
    const struct analysis_share *found = &analysis->shares[share];
    return &analysis->sources[found->source].profile->accounts[found->account];
}

uint32_t analysis_share_thread(const struct analysis *analysis, uint32_t share)
{
    const uint32_t *threads = analysis->sources[analysis->shares[share].source].threads;
    return threads[account_of(analysis, share)->thread];
}

uint32_t analysis_share_label(const struct analysis *analysis, uint32_t share)
{
    const uint32_t *labels = analysis->sources[analysis->shares[share].source].labels;
    return labels[account_of(analysis, share)->label];
}

struct figures analysis_figures_without_stack(const struct analysis *analysis)
{
    struct figures rest = analysis->stackless;
    struct figures in_stacks = {0};
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        const struct analysis_source *source = &analysis->sources[i];
        for (uint32_t id = 1; id < source->profile->account_count; id++) {
            if (source->profile->accounts[id].node == FORMAT_NO_STACK)
                continue;
            struct figures figures = account_figures(source, id);
            figures_add(&in_stacks, &figures, source->sign);
        }
    }
    for (int measure = 0; measure < MEASURE_HEAP_COUNT; measure++) {
        rest.value[measure] =
            saturating_add(analysis->totals.value[measure], -in_stacks.value[measure]);
        if (!analysis->totals_estimated)
            rest.variance[measure] = in_stacks.variance[measure];
    }
    return rest;
}
