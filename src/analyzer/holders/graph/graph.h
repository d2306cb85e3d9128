/* This folder has the graph of pointers and the algorithms on it. It knows nothing of processes or
 * of names, and may use analyzer/util and shared/scan.
 *
 * Nodes have IDs from 1. The blocks come first, then the roots, and last the top, which points to
 * every root. */
#pragma once

#include "analyzer/util/array.h"

#include <stdint.h>

/* How far a word can be trusted to hold its target. An edge counts only if its target cannot be
 * reached by stronger ones, so a doubtful word keeps a block from being lost but takes nothing away
 * from the block's real holder. */
enum edge_strength {
    EDGE_CERTAIN,  /* It points to the start of a block, or its type is a pointer. */
    EDGE_INTERIOR, /* It points into a block, as a number may by chance. */
    EDGE_WEAK,     /* It is in a register, a stack slot or other memory that no variable owns. */
    EDGE_STRENGTH_COUNT,
};

struct edge {
    uint32_t target;
    uint32_t label; /* Names the member of the source that holds the pointer. 0: none. */
};

/* A zeroed graph is empty. */
struct graph {
    ARRAY(uint32_t) edge_ends; /* By node: its edges follow those of the node before. */
    ARRAY(struct edge) edges;
    ARRAY(uint8_t) strengths; /* Beside the edges. */
    bool out_of_memory;
};

static inline uint32_t graph_node_count(const struct graph *graph)
{
    return graph->edge_ends.count ? (uint32_t)graph->edge_ends.count - 1 : 0;
}

static inline uint32_t graph_first_edge(const struct graph *graph, uint32_t node)
{
    return graph->edge_ends.items[node - 1];
}

static inline uint32_t graph_edge_end(const struct graph *graph, uint32_t node)
{
    return graph->edge_ends.items[node];
}

/* Edges go to the latest node. A failure is noted in out_of_memory. */
void graph_add_node(struct graph *graph);
void graph_add_edge(struct graph *graph, struct edge edge, enum edge_strength strength);

void graph_free(struct graph *graph);
