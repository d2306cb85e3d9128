#include "analyzer/analysis/queries/rss_sites.h"

#include <stdlib.h>

static int64_t rank_of(const struct rss_usage *usage, enum rss_ranking ranking)
{
    return ranking == RSS_BLOCKS_BY_PINNED ? usage->pinned_bytes : usage->bytes;
}

static int compare_sites(const void *left_pointer, const void *right_pointer, void *ranking)
{
    const struct rss_site *left = left_pointer, *right = right_pointer;
    int64_t difference = rank_of(&right->usage, *(enum rss_ranking *)ranking) -
                         rank_of(&left->usage, *(enum rss_ranking *)ranking);
    if (difference)
        return difference > 0 ? 1 : -1;
    return (left->location > right->location) - (left->location < right->location);
}

static void sum_by_location(const struct analysis *analysis, const struct rss *rss,
                            enum rss_ranking ranking, struct rss_usage *sums)
{
    for (uint32_t id = 1; id < analysis->stack_count; id++) {
        const struct analysis_stack *stack = &analysis->stacks[id];
        if (analysis_stack_is_mapping(analysis, id) != (ranking == RSS_MAPPINGS_BY_SIZE))
            continue;
        for (uint32_t share = stack->first_share; share; share = analysis->shares[share].next)
            rss_usage_add(&sums[stack->site], &rss->accounts[analysis->shares[share].account]);
    }
}

bool rss_sites_rank(const struct analysis *analysis, const struct rss *rss,
                    enum rss_ranking ranking, size_t limit, struct rss_sites *sites)
{
    *sites = (struct rss_sites){0};
    struct rss_usage *sums = calloc((size_t)analysis->location_count + 1, sizeof *sums);
    if (!sums)
        return false;
    sum_by_location(analysis, rss, ranking, sums);
    bool has_memory = true;
    for (uint32_t location = 0; has_memory && location < analysis->location_count; location++) {
        if (ranking == RSS_BLOCKS_BY_PINNED ? sums[location].pinned_bytes : sums[location].count)
            has_memory = ARRAY_APPEND(&sites->all, (struct rss_site){location, sums[location]});
    }
    free(sums);

    size_t count = sites->all.count;
    if (count)
        qsort_r(sites->all.items, count, sizeof *sites->all.items, compare_sites, &ranking);
    sites->shown_count = limit && limit < count ? limit : count;
    for (size_t i = sites->shown_count; i < count; i++)
        rss_usage_add(&sites->omitted, &sites->all.items[i].usage);
    return has_memory;
}
