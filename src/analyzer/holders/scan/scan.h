/* What the steps of one scan share. */
#pragma once

#include "analyzer/holders/names/naming.h"

struct scan {
    struct profile *profile;
    struct capture capture;
    struct naming naming;
    struct map account_ids;      /* From the runtime's to the profile's. */
    uint32_t *sites;             /* By the profile's account. Equal numbers mean the same site. */
    const char **site_functions; /* Beside those, and NULL where unknown. */
    /* Edges from the top with these labels and higher ones lead to the roots of lost structures. */
    uint32_t first_lost_label;
    ARRAY(struct lost_label) lost_labels;
};

/* Stands for all lost structures that look alike. */
struct lost_label {
    uint32_t count;
    bool is_cycle;
};

static inline const struct scan_block *scan_block_of(const struct scan *scan, uint32_t node)
{
    return node <= scan->capture.blocks.count ? block_index_at(&scan->capture.blocks, node) : NULL;
}

static inline const struct block_layout *scan_layout_of(const struct scan *scan, uint32_t block)
{
    return &scan->naming.layouts.items[scan->naming.layout_ids[block]];
}

/* In the profile. 0 if the block has none there. */
static inline uint32_t scan_account_of(const struct scan *scan, uint32_t block)
{
    const struct scan_block *found = scan_block_of(scan, block);
    return found->has_account ? (uint32_t)map_get(&scan->account_ids, found->owner, 0) : 0;
}
