/* This folder answers questions about an analysis: ranked rows, budgets, the timeline, and sums by
 * site. It may use the other folders of analyzer/analysis, and writes no output.
 *
 * This header gives the rows of a table: stacks, or sums of stacks, ranked by a view. */
#pragma once

#include "analyzer/analysis/model/shapes.h"

enum grouping_id {
    GROUPING_SITE,
    GROUPING_STACK,
    GROUPING_FUNCTION,
    GROUPING_FILE,
    GROUPING_MODULE,
    GROUPING_THREAD,
    GROUPING_LABEL,
    GROUPING_PROCESS,
    GROUPING_PROGRAM,
    GROUPING_COUNT,
};

struct grouping {
    const char *name;
    const char *plural;
};

extern const struct grouping groupings[GROUPING_COUNT];

/* Whether the rows are threads, labels, processes or programs, among which one stack may be split.
 */
static inline bool grouping_is_by_owner(enum grouping_id grouping)
{
    return grouping >= GROUPING_THREAD;
}

static inline bool grouping_is_by_process(enum grouping_id grouping)
{
    return grouping == GROUPING_PROCESS || grouping == GROUPING_PROGRAM;
}

/* False if there is no such grouping. */
bool grouping_find(const char *name, enum grouping_id *grouping);

struct row {
    /* A thread, label or process under those groupings, a stack under GROUPING_STACK, and else a
     * location that has the row's function, file or module. 0: no label, or no frame. */
    uint32_t subject;
    uint32_t heaviest_stack; /* The largest in the view, or 0 if none was sampled. */
    uint32_t stack_count;
    uint32_t contributing_count; /* The number of its stacks whose figure in the view is not 0. */
    uint32_t first_share;        /* If the query is with_shares. See rows.next_shares. */
    bool max_is_bound;           /* MEASURE_MAX_BYTES is a sum of maxima. */
    bool is_kept;                /* plumbing_keeps() holds for all contributing stacks. */
    int64_t before;              /* In a diff, the view's figure in the old profile. */
    struct figures figures;
};

struct rows_query {
    enum view_id view;
    enum grouping_id grouping;
    size_t limit;    /* 0: all */
    bool keep_zeros; /* Also rows whose figure in this view is 0. */
    bool only_positive;
    bool brief; /* The rows need only the view's measure and its companion, which is faster. */
    bool with_shares;     /* For rows_shape(). */
    const bool *excluded; /* Optional: for each stack, whether to leave it out. */
};

/* Largest first; in a diff, by the size of the change. */
struct rows {
    struct row *items; /* From 0. */
    size_t count;
    size_t omitted_count;
    int64_t omitted_value; /* The view's figure, summed over the omitted rows. */
    int64_t total_value;   /* The view's figure, summed over all rows. */
    uint32_t *next_shares; /* By share: the next one of the same row, or 0. */
};

/* Like rows_select() by stack, but gives only IDs, which take far less memory than rows. The caller
 * frees *stacks. */
int rows_rank_stacks(const struct analysis *analysis, const struct rows_query *query,
                     uint32_t **stacks, size_t *count, size_t *omitted_count, struct error *error);

/* Takes time in proportion to the number of stacks, and sorts only the rows that it returns. */
int rows_select(const struct analysis *analysis, const struct rows_query *query, struct rows *rows,
                struct error *error);
void rows_free(struct rows *rows);

/* The sizes and lifetimes of a row's blocks. The rows were selected with_shares. */
void rows_shape(const struct analysis *analysis, const struct rows *rows, const struct row *row,
                struct shape *shape);

/* The location that names a row which is not an owner. */
uint32_t rows_location(const struct analysis *analysis, enum grouping_id grouping,
                       const struct row *row);

/* Whether the rows are owners that show their own recorded counters. The counters cover
 * every block, even where stacks are sampled. All other rows are sums of stacks. */
static inline bool rows_have_own_figures(const struct analysis *analysis,
                                         const struct rows_query *query)
{
    if (query->excluded)
        return false;
    return (query->grouping == GROUPING_THREAD && !analysis->is_focused) ||
           (query->grouping >= GROUPING_LABEL && !analysis->is_filtered);
}
