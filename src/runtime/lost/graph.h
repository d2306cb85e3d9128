/* The live blocks, and which of them have been reached. */
#pragma once

#include "runtime/lost/pages.h"
#include "runtime/lost/spans.h"
#include "runtime/tracker/state.h"

struct graph {
    struct spans blocks; /* Sorted. */
    struct pages *pages;
    uintptr_t lowest, highest; /* No block has an address outside of these. */
    size_t latest;             /* The block that the last pointer led to. */
    uint32_t pending;          /* Heads the list of blocks that are reached but not searched. */
};

/* Copies the tracker's table, which must stand still. False if there is no memory. */
bool graph_build(struct graph *graph, const struct tracker *tracker, struct pages *pages);
void graph_free(struct graph *graph);

/* Takes every word of a range that is known to be readable for a pointer. */
void graph_search_words(struct graph *graph, uintptr_t start, uintptr_t end);
/* The same for any range. Blocks that lie in it are passed over: they count only when reached. */
void graph_search_root(struct graph *graph, uintptr_t start, uintptr_t end, enum page_use use);
/* Searches the blocks that have been reached, and those that they lead to. */
void graph_follow(struct graph *graph);
/* Afterwards: keeps the block at an address, and those that it points to, but nothing further. */
void graph_keep_shallow(struct graph *graph, uintptr_t address);

static inline bool graph_is_reached(const struct span *block)
{
    return block->next_reached;
}
