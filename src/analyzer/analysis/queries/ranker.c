#include "analyzer/analysis/queries/ranker.h"

#include "analyzer/util/string_pool.h"

#include <stdlib.h>

/* A key is the ID of a location, stack, thread, label or process, or the number of a string. */
static size_t key_count_of(const struct analysis *analysis, enum grouping_id grouping)
{
    size_t strings = (size_t)string_pool_count(analysis->strings) + 1;
    const size_t counts[GROUPING_COUNT] = {
        [GROUPING_SITE] = analysis->location_count,
        [GROUPING_STACK] = analysis->stack_count,
        [GROUPING_FUNCTION] = analysis->location_count,
        [GROUPING_FILE] = strings,
        [GROUPING_MODULE] = strings,
        [GROUPING_THREAD] = analysis->thread_count,
        [GROUPING_LABEL] = analysis->label_count,
        [GROUPING_PROCESS] = analysis->source_count + 1,
        [GROUPING_PROGRAM] = analysis->source_count + 1,
    };
    return counts[grouping];
}

uint32_t ranker_blamed_location(const struct analysis *analysis, uint32_t stack)
{
    const struct analysis_stack *found = &analysis->stacks[stack];
    return found->location ? found->location : found->site;
}

uint32_t ranker_key_of_stack(const struct ranker *ranker, uint32_t stack)
{
    const struct analysis *analysis = ranker->analysis;
    enum grouping_id grouping = ranker->query->grouping;
    if (grouping == GROUPING_STACK)
        return stack;
    if (grouping == GROUPING_SITE)
        return analysis->stacks[stack].site;
    const struct analysis_location *location =
        &analysis->locations[ranker_blamed_location(analysis, stack)];
    const char *module = analysis->modules[location->module].path;
    if (grouping == GROUPING_MODULE)
        return string_pool_number(module);
    if (grouping == GROUPING_FILE)
        return string_pool_number(location->file ? location->file : module);
    return location->definition;
}

uint32_t ranker_key_of_share(const struct ranker *ranker, uint32_t share)
{
    const struct analysis *analysis = ranker->analysis;
    if (grouping_is_by_process(ranker->query->grouping))
        return ranker_owner(ranker, analysis->shares[share].source + 1).key;
    return ranker->query->grouping == GROUPING_LABEL
               ? analysis_share_label(analysis, share)
               : analysis->threads[analysis_share_thread(analysis, share)].group;
}

bool ranker_takes_stack(const struct ranker *ranker, uint32_t stack)
{
    const struct rows_query *query = ranker->query;
    return !(query->excluded && query->excluded[stack]) &&
           analysis_stack_is_mapping(ranker->analysis, stack) == (query->view == VIEW_MAPPED);
}

struct owner ranker_owner(const struct ranker *ranker, uint32_t id)
{
    if (ranker->query->grouping == GROUPING_LABEL) {
        const struct analysis_label *label = &ranker->analysis->labels[id];
        return (struct owner){id, true, &label->figures, &label->before};
    }
    if (grouping_is_by_process(ranker->query->grouping)) {
        const struct analysis_process *process = &ranker->analysis->processes[id];
        bool by_program = ranker->query->grouping == GROUPING_PROGRAM;
        return (struct owner){by_program ? process->program_group : process->process_group, id > 0,
                              &process->figures, &process->before};
    }
    const struct analysis_thread *thread = &ranker->analysis->threads[id];
    return (struct owner){thread->group, thread->selected, &thread->figures, &thread->before};
}

static void add_value(struct ranker *ranker, uint32_t key, int64_t value)
{
    ranker->values[key] = saturating_add(ranker->values[key], value);
    ranker->is_used[key] = true;
}

/* A lost block may have no bytes, so there a row of 0 B is kept if it has blocks. */
static bool lists_lost_blocks(const struct ranker *ranker)
{
    return ranker->query->view == VIEW_LOST && !ranker->query->keep_zeros && !ranker->by_owner;
}

static void sum_values(struct ranker *ranker)
{
    const struct analysis *analysis = ranker->analysis;
    if (ranker->uses_own_figures) {
        for (uint32_t id = 0; id < ranker->key_count; id++) {
            struct owner owner = ranker_owner(ranker, id);
            if (owner.is_shown && (id || owner.figures->value[MEASURE_ALLOCATED_BLOCKS] ||
                                   owner.figures->value[ranker->measure]))
                add_value(ranker, owner.key, owner.figures->value[ranker->measure]);
        }
        return;
    }
    for (uint32_t stack = 1; stack < analysis->stack_count; stack++) {
        if (!ranker_takes_stack(ranker, stack) ||
            (lists_lost_blocks(ranker) &&
             !analysis_stack_value(analysis, stack, MEASURE_LOST_BLOCKS, SIDE_NET) &&
             !analysis_stack_value(analysis, stack, MEASURE_LOST_BYTES, SIDE_NET)))
            continue;
        if (!ranker->by_owner) {
            add_value(ranker, ranker_key_of_stack(ranker, stack),
                      analysis_stack_value(analysis, stack, ranker->measure, SIDE_NET));
            continue;
        }
        for (uint32_t id = analysis->stacks[stack].first_share; id; id = analysis->shares[id].next)
            add_value(ranker, ranker_key_of_share(ranker, id),
                      analysis_share_value(analysis, id, ranker->measure));
    }
}

static int compare_ranks(const void *left_pointer, const void *right_pointer)
{
    const struct rank *left = left_pointer, *right = right_pointer;
    if (llabs(left->value) != llabs(right->value))
        return llabs(left->value) > llabs(right->value) ? -1 : 1;
    if (left->value != right->value)
        return left->value > right->value ? -1 : 1;
    return (left->key > right->key) - (left->key < right->key);
}

/* Sorts the ranks, and keeps as many as the query wants. */
static void trim_ranks(struct ranker *ranker)
{
    qsort(ranker->ranks, ranker->rank_count, sizeof *ranker->ranks, compare_ranks);
    if (ranker->query->limit && ranker->rank_count > ranker->query->limit)
        ranker->rank_count = ranker->query->limit;
}

/* Finds the largest values without sorting them all. Candidates gather in a buffer of twice the
 * limit, which is trimmed when it is full. The smallest value that stays becomes the threshold.
 */
static void pick_ranks(struct ranker *ranker)
{
    const struct rows_query *query = ranker->query;
    const struct rank *threshold = NULL;
    size_t candidates = 0;
    for (size_t key = 0; key < ranker->key_count; key++) {
        struct rank rank = {ranker->values[key], key};
        if (!ranker->is_used[key] ||
            (!rank.value && !query->keep_zeros && !lists_lost_blocks(ranker)) ||
            (rank.value <= 0 && query->only_positive))
            continue;
        candidates++;
        ranker->rows.total_value = saturating_add(ranker->rows.total_value, rank.value);
        if (threshold && compare_ranks(&rank, threshold) > 0)
            continue;
        ranker->ranks[ranker->rank_count++] = rank;
        if (ranker->rank_count == ranker->rank_capacity) {
            trim_ranks(ranker);
            threshold = &ranker->ranks[ranker->rank_count - 1];
        }
    }
    trim_ranks(ranker);
    ranker->rows.count = ranker->rank_count;
    ranker->rows.omitted_count = candidates - ranker->rank_count;
    ranker->rows.omitted_value = ranker->rows.total_value;
    for (size_t i = 0; i < ranker->rank_count; i++)
        ranker->rows.omitted_value =
            saturating_add(ranker->rows.omitted_value, -ranker->ranks[i].value);
}

bool ranker_run(struct ranker *ranker, const struct analysis *analysis,
                const struct rows_query *query)
{
    size_t key_count = key_count_of(analysis, query->grouping);
    bool takes_all = !query->limit || query->limit > key_count / 2;
    *ranker = (struct ranker){
        .analysis = analysis,
        .query = query,
        .measure = views[query->view].measure,
        .by_owner = grouping_is_by_owner(query->grouping),
        .uses_own_figures = rows_have_own_figures(analysis, query),
        .key_count = key_count,
        .values = calloc(key_count, sizeof(int64_t)),
        .is_used = calloc(key_count, sizeof(bool)),
        .rank_capacity = takes_all ? key_count + 1 : 2 * query->limit,
    };
    ranker->ranks = calloc(ranker->rank_capacity, sizeof *ranker->ranks);
    if (!ranker->values || !ranker->is_used || !ranker->ranks)
        return false;
    sum_values(ranker);
    pick_ranks(ranker);
    return true;
}

void ranker_free(struct ranker *ranker)
{
    free(ranker->values);
    free(ranker->is_used);
    free(ranker->ranks);
}
