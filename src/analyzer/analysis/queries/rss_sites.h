/* Sums what analyzer/process/inspect/rss.h measured for each account by site. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/profile/model/rss.h"

struct rss_site {
    uint32_t location; /* 0: no frame. */
    struct rss_usage usage;
};

enum rss_ranking { RSS_BLOCKS_BY_SIZE, RSS_BLOCKS_BY_PINNED, RSS_MAPPINGS_BY_SIZE };

struct rss_sites {
    ARRAY(struct rss_site) all; /* Largest first. The caller frees the items. */
    size_t shown_count;
    struct rss_usage omitted; /* The sum over those after the shown ones. */
};

/* The sites of heap blocks, or of mappings. The analysis is of that one profile. A limit of 0 shows
 * all. False if there is no memory. */
bool rss_sites_rank(const struct analysis *analysis, const struct rss *rss,
                    enum rss_ranking ranking, size_t limit, struct rss_sites *sites);
