/* The sparse part of the block table, which shared/heap/block_table.h describes. No lock is needed,
 * because only the thread that holds a block fills or empties its node. */
#pragma once

#include "runtime/tracker/state.h"

/* In sample mode, counts the nodes in use by a hash of their address, so that most frees need one
 * look. A count that reaches its maximum stays there. */
enum { SPARSE_FILTER_BITS = 17 };
extern __attribute__((visibility("hidden"))) uint8_t sparse_filter[1 << SPARSE_FILTER_BITS];

/* Neighbours in the heap get neighbouring counts, about one for 16 bytes, and so share cache lines.
 * The multiplier is odd, which spreads aligned addresses too. */
static ALWAYS_INLINE uint8_t *sparse_filter_count(uintptr_t address)
{
    return &sparse_filter[(uint32_t)address * 2099U >> (32 - SPARSE_FILTER_BITS)];
}

static ALWAYS_INLINE bool sparse_may_hold(uintptr_t address)
{
    return arch_is_set(sparse_filter_count(address));
}

void sparse_clear_filter(void);

/* The address must not be in the table. False if there is no memory. */
bool sparse_insert(struct tracker *tracker, uintptr_t address, const struct block *block);
bool sparse_contains(const struct tracker *tracker, uintptr_t address);
bool sparse_find(const struct tracker *tracker, uintptr_t address, struct block *block);
bool sparse_remove(struct tracker *tracker, uintptr_t address, struct block *block);

/* Copies the block of a node that another thread may free, and keeps the node from being reused
 * until sparse_unpin. Returns false if the node holds no block. One node is pinned at a time. */
bool sparse_pin(struct tracker *tracker, struct sparse_block *node, struct block *block);
/* For a pinned node. Returns false if its block has been removed meanwhile. */
bool sparse_change_owner(struct sparse_block *node, const struct block *block,
                         struct block_owner owner);
void sparse_unpin(struct tracker *tracker);
