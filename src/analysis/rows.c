/* Ranking takes two passes: one sums the view's figure for every key, and the other gathers all
 * figures, but only for the keys that made it into the table. */
#include "analysis/rows.h"

#include "analysis/plumbing.h"
#include "profile/string_pool.h"

#include <stdlib.h>
#include <string.h>

const struct grouping groupings[GROUPING_COUNT] = {
    [GROUPING_SITE] = {"site", "sites"},
    [GROUPING_STACK] = {"stack", "stacks"},
    [GROUPING_FUNCTION] = {"function", "functions"},
    [GROUPING_FILE] = {"file", "files"},
    [GROUPING_MODULE] = {"module", "modules"},
    [GROUPING_THREAD] = {"thread", "threads"},
    [GROUPING_LABEL] = {"label", "labels"},
};

bool grouping_find(const char *name, enum grouping_id *grouping)
{
    for (enum grouping_id id = 0; id < GROUPING_COUNT; id++) {
        if (strcmp(groupings[id].name, name) == 0) {
            *grouping = id;
            return true;
        }
    }
    return false;
}

struct rank {
    int64_t value;
    uint32_t key;
};

struct ranker {
    const struct analysis *analysis;
    const struct rows_query *query;
    enum measure measure;
    bool by_owner; /* A thread or a label: a stack's shares may go to several rows. */
    bool uses_own_figures;
    size_t key_count;
    int64_t *values; /* By key. */
    bool *is_used;
    struct rank *ranks;
    size_t rank_count, rank_capacity;
    struct rows rows;
};

/* A key is a string's number, or else, after all of those, a location's ID. */
static size_t key_count_of(const struct analysis *analysis, enum grouping_id grouping)
{
    size_t strings = (size_t)string_pool_count(analysis->strings) + 1;
    const size_t counts[GROUPING_COUNT] = {
        [GROUPING_SITE] = analysis->location_count,
        [GROUPING_STACK] = analysis->stack_count,
        [GROUPING_FUNCTION] = strings + analysis->location_count,
        [GROUPING_FILE] = strings,
        [GROUPING_MODULE] = strings,
        [GROUPING_THREAD] = analysis->thread_count,
        [GROUPING_LABEL] = analysis->label_count,
    };
    return counts[grouping];
}

/* The location that a stack is blamed on. */
static uint32_t blamed_location(const struct analysis *analysis, uint32_t stack)
{
    const struct analysis_stack *found = &analysis->stacks[stack];
    return found->location ? found->location : found->site;
}

uint32_t rows_location(const struct analysis *analysis, enum grouping_id grouping,
                       const struct row *row)
{
    return grouping == GROUPING_STACK ? blamed_location(analysis, row->subject) : row->subject;
}

bool rows_have_own_figures(const struct analysis *analysis, const struct rows_query *query)
{
    if (query->excluded)
        return false;
    return (query->grouping == GROUPING_THREAD && !analysis->is_focused) ||
           (query->grouping == GROUPING_LABEL && !analysis->is_filtered);
}

static uint32_t key_of_stack(const struct ranker *ranker, uint32_t stack)
{
    const struct analysis *analysis = ranker->analysis;
    enum grouping_id grouping = ranker->query->grouping;
    if (grouping == GROUPING_STACK)
        return stack;
    if (grouping == GROUPING_SITE)
        return analysis->stacks[stack].site;
    const struct analysis_location *location =
        &analysis->locations[blamed_location(analysis, stack)];
    const char *module = analysis->modules[location->module].path;
    if (grouping == GROUPING_MODULE)
        return string_pool_number(module);
    if (grouping == GROUPING_FILE)
        return string_pool_number(location->file ? location->file : module);
    return location->function ? string_pool_number(location->function)
                              : string_pool_count(analysis->strings) + 1 + location->site;
}

static uint32_t key_of_share(const struct ranker *ranker, uint32_t share)
{
    const struct analysis *analysis = ranker->analysis;
    return ranker->query->grouping == GROUPING_LABEL
               ? analysis_share_label(analysis, share)
               : analysis->threads[analysis_share_thread(analysis, share)].group;
}

static bool takes_stack(const struct ranker *ranker, uint32_t stack)
{
    const struct rows_query *query = ranker->query;
    return !(query->excluded && query->excluded[stack]) &&
           analysis_stack_is_mapping(ranker->analysis, stack) == (query->view == VIEW_MAPPED);
}

/* A thread or a label, as far as rows need it. */
struct owner {
    uint32_t key;
    bool is_shown;
    const struct figures *figures, *before;
};

static struct owner owner_of(const struct ranker *ranker, uint32_t id)
{
    if (ranker->query->grouping == GROUPING_LABEL) {
        const struct analysis_label *label = &ranker->analysis->labels[id];
        return (struct owner){id, true, &label->figures, &label->before};
    }
    const struct analysis_thread *thread = &ranker->analysis->threads[id];
    return (struct owner){thread->group, thread->selected, &thread->figures, &thread->before};
}

static void add_value(struct ranker *ranker, uint32_t key, int64_t value)
{
    ranker->values[key] = saturating_add(ranker->values[key], value);
    ranker->is_used[key] = true;
}

static void sum_values(struct ranker *ranker)
{
    const struct analysis *analysis = ranker->analysis;
    if (ranker->uses_own_figures) {
        for (uint32_t id = 0; id < ranker->key_count; id++) {
            struct owner owner = owner_of(ranker, id);
            if (owner.is_shown && (id || owner.figures->value[MEASURE_ALLOCATED_BLOCKS] ||
                                   owner.figures->value[ranker->measure]))
                add_value(ranker, owner.key, owner.figures->value[ranker->measure]);
        }
        return;
    }
    for (uint32_t stack = 1; stack < analysis->stack_count; stack++) {
        if (!takes_stack(ranker, stack))
            continue;
        if (!ranker->by_owner) {
            add_value(ranker, key_of_stack(ranker, stack),
                      analysis_stack_value(analysis, stack, ranker->measure, SIDE_NET));
            continue;
        }
        for (uint32_t id = analysis->stacks[stack].first_share; id; id = analysis->shares[id].next)
            add_value(ranker, key_of_share(ranker, id),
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

/* Candidates gather in a buffer of twice the limit. After each trim, few beat the last that stayed.
 */
static void pick_ranks(struct ranker *ranker)
{
    const struct rows_query *query = ranker->query;
    const struct rank *threshold = NULL;
    size_t candidates = 0;
    for (size_t key = 0; key < ranker->key_count; key++) {
        struct rank rank = {ranker->values[key], key};
        if (!ranker->is_used[key] || (!rank.value && !query->keep_zeros) ||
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

static bool rank(struct ranker *ranker, const struct analysis *analysis,
                 const struct rows_query *query)
{
    size_t key_count = key_count_of(analysis, query->grouping);
    bool takes_all = !query->limit || query->limit > key_count / 2;
    *ranker = (struct ranker){
        .analysis = analysis,
        .query = query,
        .measure = views[query->view].measure,
        .by_owner = query->grouping == GROUPING_THREAD || query->grouping == GROUPING_LABEL,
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

static void ranker_free(struct ranker *ranker)
{
    free(ranker->values);
    free(ranker->is_used);
    free(ranker->ranks);
}

int rows_rank_stacks(const struct analysis *analysis, const struct rows_query *query,
                     uint32_t **stacks, size_t *count, size_t *omitted_count, struct error *error)
{
    struct rows_query by_stack = *query;
    by_stack.grouping = GROUPING_STACK;
    struct ranker ranker;
    bool ok = rank(&ranker, analysis, &by_stack);
    *stacks = ok ? calloc(ranker.rank_count + 1, sizeof **stacks) : NULL;
    for (size_t i = 0; *stacks && i < ranker.rank_count; i++)
        (*stacks)[i] = ranker.ranks[i].key;
    *count = ranker.rows.count;
    *omitted_count = ranker.rows.omitted_count;
    ranker_free(&ranker);
    return *stacks ? 0 : error_no_memory(error);
}

/* A row while it is filled. */
struct tally {
    struct row *row;
    int64_t heaviest_value;
    uint32_t last_stack;
    uint32_t part_count;
};

static void note_stack(struct tally *tally, uint32_t stack, int64_t value)
{
    struct row *row = tally->row;
    row->stack_count += tally->last_stack != stack;
    tally->last_stack = stack;
    if (!row->heaviest_stack || llabs(value) > tally->heaviest_value) {
        row->heaviest_stack = stack;
        tally->heaviest_value = llabs(value);
    }
}

static void add_stack(const struct ranker *ranker, struct tally *tally, uint32_t stack)
{
    const struct analysis *analysis = ranker->analysis;
    struct row *row = tally->row;
    int64_t value = analysis_stack_value(analysis, stack, ranker->measure, SIDE_NET);
    if (ranker->query->brief && !analysis->stacks_estimated) {
        enum measure companion = views[ranker->query->view].companion;
        int64_t *sums = row->figures.value;
        sums[ranker->measure] = saturating_add(sums[ranker->measure], value);
        sums[companion] = saturating_add(
            sums[companion], analysis_stack_value(analysis, stack, companion, SIDE_NET));
    } else {
        struct figures figures;
        analysis_stack_figures(analysis, stack, SIDE_NET, &figures);
        figures_add(&row->figures, &figures, 1);
    }
    if (analysis->is_diff)
        row->before = saturating_add(
            row->before, analysis_stack_value(analysis, stack, ranker->measure, SIDE_BEFORE));
    if (value && ranker->query->view != VIEW_MAPPED)
        row->is_kept =
            (row->is_kept || !tally->heaviest_value) && plumbing_keeps_stack(analysis, stack);
    note_stack(tally, stack, value);
    row->max_is_bound |= row->stack_count > 1 || analysis->stacks[stack].max_is_bound;
    if (row->heaviest_stack == stack)
        row->subject =
            ranker->query->grouping == GROUPING_STACK ? stack : blamed_location(analysis, stack);
}

static void add_part(struct tally *tally, const struct figures *figures, int64_t before)
{
    struct row *row = tally->row;
    figures_add(&row->figures, figures, 1);
    row->before = saturating_add(row->before, before);
    row->max_is_bound |= ++tally->part_count > 1;
}

static void add_share(const struct ranker *ranker, struct tally *tally, uint32_t stack,
                      uint32_t share)
{
    const struct analysis *analysis = ranker->analysis;
    int64_t value = analysis_share_value(analysis, share, ranker->measure);
    note_stack(tally, stack, value);
    if (ranker->uses_own_figures)
        return;
    struct figures figures;
    analysis_share_figures(analysis, share, &figures);
    bool is_before = analysis->sources[analysis->shares[share].source].sign < 0;
    add_part(tally, &figures, is_before ? -value : 0);
}

static void add_owners(const struct ranker *ranker, struct tally *const *tally_of_key)
{
    const struct analysis *analysis = ranker->analysis;
    bool by_label = ranker->query->grouping == GROUPING_LABEL;
    bool is_merge = analysis_is_merge(analysis);
    for (uint32_t id = 0; id < ranker->key_count; id++) {
        struct owner owner = owner_of(ranker, id);
        struct tally *tally = tally_of_key[owner.key];
        if (!owner.is_shown || !tally)
            continue;
        add_part(tally, owner.figures, owner.before->value[ranker->measure]);
        tally->row->max_is_bound |= by_label ? is_merge || (!id && analysis->label_count > 1)
                                             : analysis->threads[id].thread_count > 1;
    }
}

static void fill_rows(const struct ranker *ranker, struct tally *const *tally_of_key)
{
    const struct analysis *analysis = ranker->analysis;
    if (ranker->uses_own_figures)
        add_owners(ranker, tally_of_key);
    for (uint32_t stack = 1; stack < analysis->stack_count; stack++) {
        if (!ranker->by_owner) {
            struct tally *tally = tally_of_key[key_of_stack(ranker, stack)];
            if (tally && takes_stack(ranker, stack))
                add_stack(ranker, tally, stack);
            continue;
        }
        uint32_t share = takes_stack(ranker, stack) ? analysis->stacks[stack].first_share : 0;
        for (; share; share = analysis->shares[share].next) {
            struct tally *tally = tally_of_key[key_of_share(ranker, share)];
            if (tally)
                add_share(ranker, tally, stack, share);
        }
    }
}

static bool make_rows(struct ranker *ranker)
{
    struct row *rows = calloc(ranker->rank_count + 1, sizeof *rows);
    struct tally *tallies = calloc(ranker->rank_count + 1, sizeof *tallies);
    struct tally **tally_of_key = calloc(ranker->key_count + 1, sizeof(struct tally *));
    bool ok = rows && tallies && tally_of_key;
    for (size_t i = 0; ok && i < ranker->rank_count; i++) {
        rows[i].subject = ranker->ranks[i].key;
        tallies[i].row = &rows[i];
        tally_of_key[ranker->ranks[i].key] = &tallies[i];
    }
    if (ok && ranker->rank_count)
        fill_rows(ranker, tally_of_key);
    ranker->rows.items = rows;
    free(tallies);
    free(tally_of_key);
    return ok;
}

int rows_select(const struct analysis *analysis, const struct rows_query *query, struct rows *rows,
                struct error *error)
{
    struct ranker ranker;
    bool ok = rank(&ranker, analysis, query) && make_rows(&ranker);
    *rows = ranker.rows;
    ranker_free(&ranker);
    if (ok)
        return 0;
    rows_free(rows);
    return error_no_memory(error);
}

void rows_free(struct rows *rows)
{
    free(rows->items);
    *rows = (struct rows){0};
}
