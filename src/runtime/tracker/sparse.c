#include "runtime/tracker/sparse.h"

#define BEING_FILLED UINTPTR_MAX

uint8_t sparse_filter[1 << SPARSE_FILTER_BITS];

/* A search for an address. The hash's top bits pick the tree, and each later bit picks a child. */
struct search {
    struct sparse_block **link;
    uint64_t turns;
};

static struct search search_for(const struct tracker *tracker, uintptr_t address)
{
    uint64_t hash = address * 0x9e3779b97f4a7c15;
    return (struct search){&tracker->blocks->sparse[hash >> (64 - BLOCK_SPARSE_BUCKET_BITS)],
                           hash << BLOCK_SPARSE_BUCKET_BITS};
}

static void go_past(struct search *search, struct sparse_block *node)
{
    search->link = &node->children[search->turns >> 63];
    search->turns <<= 1;
}

static void count_in_filter(uintptr_t address, int change)
{
    uint8_t *count = sparse_filter_count(address);
    for (uint8_t seen = LOAD(*count); seen != UINT8_MAX && seen + change >= 0;) {
        if (REPLACE(*count, seen, (uint8_t)(seen + change)))
            return;
    }
}

static struct sparse_block *claim_node(struct tracker *tracker, uintptr_t address)
{
    struct sparse_block *spare = NULL;
    for (struct search search = search_for(tracker, address);;) {
        struct sparse_block *node = LOAD_ACQUIRE(*search.link);
        if (!node) {
            spare = spare ? spare : arena_allocate(&tracker->sparse_blocks, sizeof *spare);
            if (!spare)
                return NULL;
            spare->address = BEING_FILLED;
            if (REPLACE(*search.link, node, spare))
                return spare;
        }
        uintptr_t unused = 0;
        if (!LOAD(node->address) && REPLACE(node->address, unused, BEING_FILLED))
            return node;
        go_past(&search, node);
    }
}

bool sparse_insert(struct tracker *tracker, uintptr_t address, const struct block *block)
{
    struct sparse_block *node = claim_node(tracker, address);
    if (!node)
        return false;
    STORE(node->block.bytes, block->bytes);
    STORE(node->block.drawn_bytes, block->drawn_bytes);
    STORE(node->block.account, block->account);
    STORE(node->block.thread, block->thread);
    PUBLISH(node->address, address);
    count_in_filter(address, 1);
    return true;
}

static struct sparse_block *find(const struct tracker *tracker, uintptr_t address)
{
    struct search search = search_for(tracker, address);
    struct sparse_block *node = address == BEING_FILLED ? NULL : LOAD_ACQUIRE(*search.link);
    for (; node && LOAD_ACQUIRE(node->address) != address; node = LOAD_ACQUIRE(*search.link))
        go_past(&search, node);
    return node;
}

bool sparse_contains(const struct tracker *tracker, uintptr_t address)
{
    return sparse_may_hold(address) && find(tracker, address);
}

bool sparse_find(const struct tracker *tracker, uintptr_t address, struct block *block)
{
    const struct sparse_block *node = sparse_may_hold(address) ? find(tracker, address) : NULL;
    if (node)
        *block = node->block;
    return node;
}

bool sparse_remove(struct tracker *tracker, uintptr_t address, struct block *block)
{
    struct sparse_block *node = sparse_may_hold(address) ? find(tracker, address) : NULL;
    if (!node)
        return false;
    *block = node->block;
    /* Of two threads that free one block, only one may count it. */
    if (!REPLACE(node->address, address, 0))
        return false;
    count_in_filter(address, -1);
    return true;
}
