/* Gathers all figures, but only for the rows that the ranker picked. */
#include "analyzer/analysis/queries/rows.h"

#include "analyzer/analysis/queries/ranker.h"
#include "analyzer/analysis/sites/plumbing.h"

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
    [GROUPING_PROCESS] = {"process", "processes"},
    [GROUPING_PROGRAM] = {"program", "programs"},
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

uint32_t rows_location(const struct analysis *analysis, enum grouping_id grouping,
                       const struct row *row)
{
    return grouping == GROUPING_STACK ? ranker_blamed_location(analysis, row->subject)
                                      : row->subject;
}

int rows_rank_stacks(const struct analysis *analysis, const struct rows_query *query,
                     uint32_t **stacks, size_t *count, size_t *omitted_count, struct error *error)
{
    struct rows_query by_stack = *query;
    by_stack.grouping = GROUPING_STACK;
    struct ranker ranker;
    bool ok = ranker_run(&ranker, analysis, &by_stack);
    *stacks = ok ? calloc(ranker.rank_count + 1, sizeof **stacks) : NULL;
    for (size_t i = 0; *stacks && i < ranker.rank_count; i++)
        (*stacks)[i] = ranker.ranks[i].key;
    *count = ranker.rows.count;
    *omitted_count = ranker.rows.omitted_count;
    ranker_free(&ranker);
    return *stacks ? 0 : error_no_memory(error);
}

/* The state of a row while stacks are added to it. */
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

static void note_share(const struct ranker *ranker, struct row *row, uint32_t share)
{
    ranker->rows.next_shares[share] = row->first_share;
    row->first_share = share;
}

static void add_stack(const struct ranker *ranker, struct tally *tally, uint32_t stack)
{
    const struct analysis *analysis = ranker->analysis;
    struct row *row = tally->row;
    int64_t value = analysis_stack_value(analysis, stack, ranker->measure, SIDE_NET);
    if (ranker->query->brief && !analysis->stacks_estimated) {
        enum measure companion = analysis_companion(analysis, ranker->query->view);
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
        row->is_kept = (row->is_kept || !tally->heaviest_value) &&
                       plumbing_keeps(analysis, analysis->stacks[stack].node);
    note_stack(tally, stack, value);
    for (uint32_t share = analysis->stacks[stack].first_share; ranker->query->with_shares && share;
         share = analysis->shares[share].next)
        note_share(ranker, row, share);
    row->contributing_count += value != 0;
    row->max_is_bound |= row->stack_count > 1 || analysis->stacks[stack].max_is_bound;
    if (row->heaviest_stack == stack)
        row->subject = ranker->query->grouping == GROUPING_STACK
                           ? stack
                           : ranker_blamed_location(analysis, stack);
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
    if (ranker->query->with_shares)
        note_share(ranker, tally->row, share);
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
    bool is_merge = analysis_adds_peaks(analysis);
    for (uint32_t id = 0; id < ranker->key_count; id++) {
        struct owner owner = ranker_owner(ranker, id);
        struct tally *tally = tally_of_key[owner.key];
        if (!owner.is_shown || !tally)
            continue;
        add_part(tally, owner.figures, owner.before->value[ranker->measure]);
        if (by_label)
            tally->row->max_is_bound |= is_merge || (!id && analysis->label_count > 1);
        else if (ranker->query->grouping == GROUPING_THREAD)
            tally->row->max_is_bound |= analysis->threads[id].thread_count > 1;
        else if (analysis->is_diff)
            tally->row->max_is_bound = tally->part_count > 2;
    }
}

static void fill_rows(const struct ranker *ranker, struct tally *const *tally_of_key)
{
    const struct analysis *analysis = ranker->analysis;
    if (ranker->uses_own_figures)
        add_owners(ranker, tally_of_key);
    for (uint32_t stack = 1; stack < analysis->stack_count; stack++) {
        if (!ranker->by_owner) {
            struct tally *tally = tally_of_key[ranker_key_of_stack(ranker, stack)];
            if (tally && ranker_takes_stack(ranker, stack))
                add_stack(ranker, tally, stack);
            continue;
        }
        uint32_t share =
            ranker_takes_stack(ranker, stack) ? analysis->stacks[stack].first_share : 0;
        for (; share; share = analysis->shares[share].next) {
            struct tally *tally = tally_of_key[ranker_key_of_share(ranker, share)];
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
    if (ok && ranker->query->with_shares)
        ok = (ranker->rows.next_shares = calloc(ranker->analysis->share_count, sizeof(uint32_t)));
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
    bool ok = ranker_run(&ranker, analysis, query) && make_rows(&ranker);
    *rows = ranker.rows;
    ranker_free(&ranker);
    if (ok)
        return 0;
    rows_free(rows);
    return error_no_memory(error);
}

void rows_shape(const struct analysis *analysis, const struct rows *rows, const struct row *row,
                struct shape *shape)
{
    shape_clear(shape);
    for (uint32_t share = row->first_share; share; share = rows->next_shares[share])
        shape_add_share(shape, analysis, share);
}

void rows_free(struct rows *rows)
{
    free(rows->next_shares);
    free(rows->items);
    *rows = (struct rows){0};
}
