/* The rows of a table: stacks, or sums of them, ranked by a view. */
#pragma once

#include "analyzer/analysis/model/analysis.h"

enum grouping_id {
    GROUPING_SITE,
    GROUPING_STACK,
    GROUPING_FUNCTION,
    GROUPING_FILE,
    GROUPING_MODULE,
    GROUPING_THREAD,
    GROUPING_LABEL,
    GROUPING_COUNT,
};

struct grouping {
    const char *name;
    const char *plural;
};

extern const struct grouping groupings[GROUPING_COUNT];

/* False if there is no such grouping. */
bool grouping_find(const char *name, enum grouping_id *grouping);

struct row {
    /* A thread or a label under those groupings, a stack under GROUPING_STACK, and else a location
     * that has the row's function, file or module. 0: no label, or no frame. */
    uint32_t subject;
    uint32_t heaviest_stack; /* By the view. 0: none was sampled. */
    uint32_t stack_count;
    uint32_t contributing_count; /* Those of its stacks whose figure in the view is not 0. */
    bool max_is_bound;           /* MEASURE_MAX_BYTES is a sum of maxima. */
    bool is_kept;                /* All of it: see plumbing_keeps_stack(). */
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
    const bool *excluded; /* Optional: for each stack, whether to leave it out. */
};

/* Largest first; in a diff, by the size of the change. */
struct rows {
    struct row *items; /* From 0. */
    size_t count;
    size_t omitted_count;
    int64_t omitted_value; /* The view's figure, summed over the omitted rows. */
    int64_t total_value;   /* And over all. */
};

/* Rows of stacks are large: to list very many, take their IDs. The caller frees *stacks. */
int rows_rank_stacks(const struct analysis *analysis, const struct rows_query *query,
                     uint32_t **stacks, size_t *count, size_t *omitted_count, struct error *error);

/* Takes time in proportion to the number of stacks, and sorts only the rows that it returns. */
int rows_select(const struct analysis *analysis, const struct rows_query *query, struct rows *rows,
                struct error *error);
void rows_free(struct rows *rows);

/* The location that names a row which is neither a thread nor a label. */
uint32_t rows_location(const struct analysis *analysis, enum grouping_id grouping,
                       const struct row *row);
/* Whether the rows are threads or labels with the figures that were recorded for them. Those cover
 * every block, also where stacks are sampled. Otherwise rows are sums of stacks. */
bool rows_have_own_figures(const struct analysis *analysis, const struct rows_query *query);
