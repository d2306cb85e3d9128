/* A node dominates another if every path from the top to the other passes through it. So a node's
 * subtree in the tree of dominators is what its removal would make unreachable. */
#pragma once

#include "analyzer/holders/graph/graph.h"

struct dominators {
    uint32_t *parents; /* By node: its closest dominator. 0 for the top and for unreached nodes. */
    uint32_t *order;   /* From index 1: the reached nodes, each after its dominators. */
    uint32_t reached_count;
};

/* False if there is no memory. Call dominators_free either way. */
bool dominators_find(const struct graph *graph, struct dominators *dominators);
void dominators_free(struct dominators *dominators);
