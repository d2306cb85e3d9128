#include "runtime/tracker/sparse.h"

#include <string.h>
#include <sys/mman.h>

#define BEING_FILLED UINTPTR_MAX

__attribute__((aligned(4096))) uint8_t sparse_filter[1 << SPARSE_FILTER_BITS];

/* Discarding the pages is much quicker than writing to each. */
void sparse_clear_filter(void)
{
    if (SYS_CALL(madvise, sparse_filter, sizeof sparse_filter, MADV_DONTNEED) < 0)
        memset(sparse_filter, 0, sizeof sparse_filter);
}

enum { NEIGHBOURHOOD_BITS = 20, PAGE_OF_BUCKETS_BITS = 9 };

/* A search for an address. Its megabyte picks a page of trees, so that a small heap touches few
 * pages. The top bits of its hash pick the tree there, and each later bit picks a child. */
struct search {
    struct sparse_block **link;
    uint64_t turns;
};

static struct search search_for(const struct tracker *tracker, uintptr_t address)
{
    const uint64_t multiplier = 0x9e3779b97f4a7c15;
    uint64_t hash = address * multiplier;
    size_t bucket = (address >> NEIGHBOURHOOD_BITS) * multiplier >> (64 - BLOCK_SPARSE_BUCKET_BITS);
    bucket ^= hash >> (64 - PAGE_OF_BUCKETS_BITS);
    return (struct search){&tracker->blocks->sparse[bucket], hash << PAGE_OF_BUCKETS_BITS};
}

static void go_past(struct search *search, struct sparse_block *node)
{
    search->link = &node->children[search->turns >> 63];
    search->turns <<= 1;
}

static bool has_filter(const struct tracker *tracker)
{
    return tracker->options.mode == HEAPTALLY_MODE_SAMPLE;
}

static void count_in_filter(const struct tracker *tracker, uintptr_t address, int change)
{
    if (!has_filter(tracker))
        return;
    uint8_t *count = sparse_filter_count(address);
    for (uint8_t seen = LOAD(*count); seen != UINT8_MAX && seen + change >= 0;) {
        if (REPLACE(*count, seen, (uint8_t)(seen + change)))
            return;
    }
}

/* The account and the thread as one word, so that a removal and a change of owner cannot both get
 * the old owner. */
static uint64_t *owner_word(struct sparse_block *node)
{
    return (uint64_t *)&node->block.account;
}

static uint64_t owner_bits(uint32_t account, uint32_t thread)
{
    return (uint64_t)thread << 32 | account;
}

static struct block block_with_owner(const struct sparse_block *node, uint64_t owner)
{
    return (struct block){LOAD(node->block.bytes), LOAD(node->block.draw), (uint32_t)owner,
                          (uint32_t)(owner >> 32)};
}

/* This marks the node and then reads the pin, and sparse_pin does the opposite, so those four
 * accesses are sequentially consistent. */
static bool claim_if_free(const struct tracker *tracker, struct sparse_block *node)
{
    uintptr_t unused = 0;
    if (LOAD(node->address) ||
        !__atomic_compare_exchange_n(&node->address, &unused, BEING_FILLED, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_RELAXED))
        return false;
    if (__atomic_load_n(&tracker->pinned_node, __ATOMIC_SEQ_CST) != node)
        return true;
    PUBLISH(node->address, 0);
    return false;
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
        if (claim_if_free(tracker, node))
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
    STORE(node->block.draw, block->draw);
    STORE(*owner_word(node), owner_bits(block->account, block->thread));
    PUBLISH(node->address, address);
    count_in_filter(tracker, address, 1);
    return true;
}

static struct sparse_block *find(const struct tracker *tracker, uintptr_t address)
{
    if (address == BEING_FILLED || (has_filter(tracker) && !sparse_may_hold(address)))
        return NULL;
    struct search search = search_for(tracker, address);
    struct sparse_block *node = LOAD_ACQUIRE(*search.link);
    for (; node && LOAD_ACQUIRE(node->address) != address; node = LOAD_ACQUIRE(*search.link))
        go_past(&search, node);
    return node;
}

bool sparse_contains(const struct tracker *tracker, uintptr_t address)
{
    return find(tracker, address);
}

bool sparse_find(const struct tracker *tracker, uintptr_t address, struct block *block)
{
    struct sparse_block *node = find(tracker, address);
    if (node)
        *block = block_with_owner(node, LOAD_ACQUIRE(*owner_word(node)));
    return node;
}

bool sparse_remove(struct tracker *tracker, uintptr_t address, struct block *block)
{
    struct sparse_block *node = find(tracker, address);
    /* Of two threads that free one block, only one may count it. */
    if (!node || !REPLACE(node->address, address, BEING_FILLED))
        return false;
    *block = block_with_owner(node, EXCHANGE(*owner_word(node), 0));
    PUBLISH(node->address, 0);
    count_in_filter(tracker, address, -1);
    return true;
}

bool sparse_pin(struct tracker *tracker, struct sparse_block *node, struct block *block)
{
    __atomic_store_n(&tracker->pinned_node, node, __ATOMIC_SEQ_CST);
    uintptr_t address = __atomic_load_n(&node->address, __ATOMIC_SEQ_CST);
    if (!address || address == BEING_FILLED)
        return false;
    *block = block_with_owner(node, LOAD_ACQUIRE(*owner_word(node)));
    return block->account || block->thread;
}

bool sparse_change_owner(struct sparse_block *node, const struct block *block,
                         struct block_owner owner)
{
    uint64_t old = owner_bits(block->account, block->thread);
    return REPLACE(*owner_word(node), old, owner_bits(owner.account, owner.thread));
}

void sparse_unpin(struct tracker *tracker)
{
    PUBLISH(tracker->pinned_node, NULL);
}
