/* Indexes each profile's counters and lives, and adds up the figures that only they have. */
#include "analyzer/analysis/build/build.h"

#include "analyzer/analysis/model/shapes.h"

#include <stdlib.h>

static bool index_lives(struct analysis_source *source)
{
    const struct profile_history *history = &source->profile->history;
    if (!history->life_count)
        return true;
    source->first_lives = calloc((size_t)source->profile->account_count + 1, sizeof(uint32_t));
    source->next_lives = calloc(history->life_count, sizeof(uint32_t));
    if (!source->first_lives || !source->next_lives)
        return false;
    for (uint32_t i = 0; i < history->life_count; i++) {
        const struct profile_life *life = &history->lives[i];
        if (life->lifetime_ns) {
            source->next_lives[i] = source->first_lives[life->account];
            source->first_lives[life->account] = i + 1;
        }
    }
    return true;
}

static bool index_counters(struct analysis *analysis, const struct analysis_options *options)
{
    analysis->has_shapes = !options->without_stacks;
    for (uint32_t i = 0; i < analysis->source_count; i++)
        analysis->has_shapes &= !!(analysis->sources[i].profile->process.flags & FORMAT_HAS_SHAPES);
    for (uint32_t i = 0; analysis->has_shapes && i < analysis->source_count; i++) {
        struct analysis_source *source = &analysis->sources[i];
        const struct profile *profile = source->profile;
        source->first_counters = calloc((size_t)profile->account_count + 1, sizeof(uint32_t));
        if (!source->first_counters || !index_lives(source))
            return false;
        for (uint32_t id = profile->counter_count; id-- > 1;)
            source->first_counters[profile->counters[id].account] = id;
    }
    return true;
}

static void add_figure(struct figures *figures, enum measure measure, int64_t value,
                       double variance)
{
    figures->value[measure] = saturating_add(figures->value[measure], value);
    figures->variance[measure] += variance;
}

static void add_account(struct analysis *analysis, struct analysis_source *source, uint32_t id,
                        enum measure measure)
{
    const struct profile_account *account = &source->profile->accounts[id];
    double variance = 0;
    int64_t value = shapes_account_value(source, id, measure, &variance);
    if (!value)
        return;
    struct analysis_thread *thread = &analysis->threads[source->threads[account->thread]];
    struct analysis_label *label = &analysis->labels[source->labels[account->label]];
    add_figure(&source->totals, measure, value, variance);
    add_figure(&thread->figures, measure, source->sign * value, variance);
    add_figure(&label->figures, measure, source->sign * value, variance);
    if (source->sign < 0) {
        add_figure(&thread->before, measure, value, variance);
        add_figure(&label->before, measure, value, variance);
    }
    if (account->node == FORMAT_NO_STACK)
        add_figure(&source->stackless, measure, value, variance);
}

bool shapes_build(struct analysis *analysis, const struct analysis_options *options)
{
    if (!index_counters(analysis, options))
        return false;
    for (uint32_t i = 0; analysis->has_shapes && i < analysis->source_count; i++) {
        struct analysis_source *source = &analysis->sources[i];
        const struct profile *profile = source->profile;
        for (uint32_t id = 1; id < profile->account_count; id++) {
            if (profile->accounts[id].kind != FORMAT_ACCOUNT_HEAP)
                continue;
            add_account(analysis, source, id, MEASURE_BLOCKS_AT_PEAK);
            if (!source->first_counters[id])
                continue;
            add_account(analysis, source, id, MEASURE_REALLOC_CALLS);
            add_account(analysis, source, id, MEASURE_REALLOC_MOVED_BYTES);
        }
    }
    return true;
}
