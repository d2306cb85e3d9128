/* Finds the blocks that a word points to, and the gaps between blocks. A block's ID is its position
 * in the sorted array plus one, so that 0 means none. */
#pragma once

#include "shared/heap/block_table.h"
#include "shared/scan/scan.h"

struct scan_block {
    uintptr_t start, end;
    uint32_t owner : 31; /* An account, or else a thread. */
    uint32_t has_account : 1;
    /* A program that reports its own blocks may have carved them out of one from malloc. */
    uint32_t enclosing : 31;
    uint32_t is_marked : 1; /* For the owner of the index. */
};

struct block_index {
    struct scan_block *items;
    size_t count;
    /* Tells whether the last word of a small block is 0. Only block_index_find needs it. */
    bool (*ends_in_zero)(void *context, const struct scan_block *block);
    void *context;

    struct scan_range bounds;
    size_t latest; /* The position of the previous result. */
};

enum { BLOCK_INDEX_MOST_BLOCKS = INT32_MAX, BLOCK_INDEX_MOST_FOUND = 8 };

static inline struct scan_block scan_block_from(uintptr_t address, const struct block *block)
{
    return (struct scan_block){.start = address,
                               .end = address + block->bytes,
                               .owner = block->account ? block->account : block->thread,
                               .has_account = block->account != 0};
}

static inline struct scan_block *block_index_at(const struct block_index *index, uint32_t id)
{
    return &index->items[id - 1];
}

/* Sorts the blocks. Call it after adding blocks, and before the functions below. */
void block_index_prepare(struct block_index *index);

/* The address that a word stands for. Lock-free containers and interpreters keep a tag in the top
 * 16 bits of a pointer. */
static inline uintptr_t block_index_address(const struct block_index *index, uint64_t word)
{
    return word <= index->bounds.end ? word : word << 16 >> 16;
}

/* A quick test that rules out most words. */
static inline bool block_index_may_hold(const struct block_index *index, uintptr_t address)
{
    return address >= index->bounds.start && address <= index->bounds.end;
}

/* Gives the IDs of the blocks that a pointer to this address keeps alive, innermost first, and
 * returns their number. block_index_may_hold must be true of the address. */
size_t block_index_find(struct block_index *index, uintptr_t address,
                        uint32_t found[BLOCK_INDEX_MOST_FOUND]);

/* Visits the parts of a range that no block covers, in ascending order. */
void block_index_visit_gaps(const struct block_index *index, struct scan_range range,
                            scan_range_visitor *visit, void *context);
