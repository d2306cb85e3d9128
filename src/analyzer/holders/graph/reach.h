/* Walks the graph, to find what can be reached and by which edges. */
#pragma once

#include "analyzer/holders/graph/graph.h"
#include "shared/scan/walk.h"

/* Prepares a walk that follows every edge. False if there is no memory; call reach_end either way.
 */
bool reach_begin(struct walk *walk, const struct graph *graph);
void reach_end(struct walk *walk);

/* Reaches all that the top leads to, with a walk that has not started. Then removes the edges that
 * are weaker than their targets need, those from unreached nodes to reached ones, and weak ones
 * between unreached nodes. False if there is no memory. */
bool reach_by_strength(struct walk *walk, struct graph *graph);
