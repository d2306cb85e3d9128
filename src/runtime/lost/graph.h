/* The live blocks, and a walk along the pointers between them. */
#pragma once

#include "runtime/lost/pages.h"
#include "runtime/tracker/state.h"
#include "shared/scan/block_index.h"
#include "shared/scan/walk.h"

struct graph {
    /* A block is marked if it can be read without asking about its pages. */
    struct block_index blocks;
    struct walk walk;
    struct page_table pages;
    struct memory memory; /* All that the scan allocates. */
};

/* Copies the tracker's table, which must stand still. False if there is no memory. Call graph_free
 * either way. */
bool graph_build(struct graph *graph, const struct tracker *tracker);
void graph_free(struct graph *graph);

/* Reaches the blocks that the words of a range point to. The range must be readable. */
void graph_search_words(void *graph, struct scan_range range);
/* The same for any range. Blocks that lie in it are passed over: they count only when reached. */
void graph_search_root(struct graph *graph, struct scan_range range, enum page_use use);
/* Reaches the block at an address and those that it points to, but follows none of the latter. Call
 * it only after walk_finish. */
void graph_keep_shallow(struct graph *graph, uintptr_t address);
