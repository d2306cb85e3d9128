#include "analyzer/holders/graph/graph.h"

#include <stdlib.h>

void graph_add_node(struct graph *graph)
{
    graph->out_of_memory |= (!graph->edge_ends.count && !ARRAY_APPEND(&graph->edge_ends, 0)) ||
                            !ARRAY_APPEND(&graph->edge_ends, (uint32_t)graph->edges.count);
}

void graph_add_edge(struct graph *graph, struct edge edge, enum edge_strength strength)
{
    graph->out_of_memory |= graph->edges.count == UINT32_MAX ||
                            !ARRAY_APPEND(&graph->edges, edge) ||
                            !ARRAY_APPEND(&graph->strengths, strength);
    if (!graph->out_of_memory)
        graph->edge_ends.items[graph_node_count(graph)]++;
}

void graph_free(struct graph *graph)
{
    free(graph->edge_ends.items);
    free(graph->edges.items);
    free(graph->strengths.items);
    *graph = (struct graph){0};
}
