/* A breadth-first walk over blocks, and the split of the blocks that it did not reach into lost
 * structures. Blocks have IDs from 1. */
#pragma once

#include "shared/scan/scan.h"

/* The parent of a block at which a walk began. */
#define WALK_START (UINT32_MAX - 1)
/* The parent of an unreached block that may be the root of a lost structure. */
#define WALK_CANDIDATE UINT32_MAX

/* Set the first five fields, and zero the rest. */
struct walk {
    uint32_t block_count;
    /* Each has block_count + 1 elements, and starts zeroed. */
    uint32_t *parents; /* The block through which each was first reached. */
    uint32_t *queue;
    /* Calls walk_reach for each block that this one points to. */
    void (*follow)(void *context, struct walk *walk, uint32_t block);
    void *context;

    uint32_t queued_count, followed_count;
    uint32_t current; /* The block that is being followed, or 0. */
    uint32_t start;   /* Of the lost structure that is being walked, or 0. */
};

static inline bool walk_has_reached(const struct walk *walk, uint32_t block)
{
    return walk->parents[block] && walk->parents[block] != WALK_CANDIDATE;
}

static inline void walk_reach(struct walk *walk, uint32_t block)
{
    if (!walk_has_reached(walk, block)) {
        walk->parents[block] = walk->current ? walk->current : WALK_START;
        walk->queue[walk->queued_count++] = block;
    } else if (block == walk->start && block != walk->current &&
               walk->parents[block] == WALK_START) {
        /* A pointer from a block into itself, as in a short string, makes no cycle. */
        walk->parents[block] = walk->current;
    }
}

/* Follows the next block that has been reached, if there is one. */
bool walk_step(struct walk *walk);
/* Follows all blocks that have been reached, and those that they lead to. */
void walk_finish(struct walk *walk);

struct lost_structure {
    /* No other structure points to the root. If it lies on a cycle, walk->parents lead from it
     * backwards around that cycle. */
    uint32_t root;
    bool is_cycle;
    const uint32_t *blocks; /* The root, and what hangs from it and from no earlier structure. */
    uint32_t block_count;
};

struct lost_visitor {
    /* The block of lowest rank on a cycle becomes its root, so that equal cycles look equal. */
    uint64_t (*rank)(void *context, uint32_t block);
    void (*visit)(void *context, const struct lost_structure *structure);
    void *context;
};

/* Reaches all remaining blocks, and visits each lost structure. This overwrites the queue. */
void walk_split_lost(struct walk *walk, const struct lost_visitor *visitor);
