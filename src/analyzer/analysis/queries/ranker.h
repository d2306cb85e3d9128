/* The first pass of rows_select(): gives every row a key, sums the view's figure for each, and
 * picks the largest. */
#pragma once

#include "analyzer/analysis/queries/rows.h"

struct rank {
    int64_t value;
    uint32_t key;
};

struct ranker {
    const struct analysis *analysis;
    const struct rows_query *query;
    enum measure measure;
    bool by_owner; /* A stack's shares may go to several rows. */
    bool uses_own_figures;
    size_t key_count;
    int64_t *values; /* By key. */
    bool *is_used;
    struct rank *ranks; /* The result, largest first. */
    size_t rank_count, rank_capacity;
    struct rows rows; /* Its counts and sums, without items. */
};

/* False if there is no memory. Free it either way. */
bool ranker_run(struct ranker *ranker, const struct analysis *analysis,
                const struct rows_query *query);
void ranker_free(struct ranker *ranker);

bool ranker_takes_stack(const struct ranker *ranker, uint32_t stack);
uint32_t ranker_key_of_stack(const struct ranker *ranker, uint32_t stack);
uint32_t ranker_key_of_share(const struct ranker *ranker, uint32_t share);

/* The stack's site in its own module, or else its innermost location. */
uint32_t ranker_blamed_location(const struct analysis *analysis, uint32_t stack);

/* A thread, a label or a process, as far as rows need it. */
struct owner {
    uint32_t key;
    bool is_shown;
    const struct figures *figures, *before;
};

struct owner ranker_owner(const struct ranker *ranker, uint32_t id);
