#include "analyzer/holders/graph/reach.h"

#include <stdlib.h>

static void follow_all(void *context, struct walk *walk, uint32_t node)
{
    const struct graph *graph = context;
    for (uint32_t i = graph_first_edge(graph, node); i < graph_edge_end(graph, node); i++)
        walk_reach(walk, graph->edges.items[i].target);
}

bool reach_begin(struct walk *walk, const struct graph *graph)
{
    uint32_t count = graph_node_count(graph);
    *walk = (struct walk){.block_count = count,
                          .parents = array_allocate(count + 1, sizeof *walk->parents),
                          .queue = array_allocate(count + 1, sizeof *walk->queue),
                          .follow = follow_all,
                          .context = (void *)graph};
    return walk->parents && walk->queue;
}

void reach_end(struct walk *walk)
{
    free(walk->parents);
    free(walk->queue);
    *walk = (struct walk){0};
}

struct ranking {
    struct graph *graph;
    enum edge_strength weakest; /* Of the edges that are followed in this round. */
    /* By node: the weakest edge on its best path, or EDGE_STRENGTH_COUNT if it has no path. */
    uint8_t *ranks;
};

static void follow_strong(void *context, struct walk *walk, uint32_t node)
{
    const struct ranking *ranking = context;
    const struct graph *graph = ranking->graph;
    ranking->ranks[node] = ranking->weakest;
    for (uint32_t i = graph_first_edge(graph, node); i < graph_edge_end(graph, node); i++)
        if (graph->strengths.items[i] <= ranking->weakest)
            walk_reach(walk, graph->edges.items[i].target);
}

/* Takes the edges that earlier rounds passed over as too weak. */
static void start_round(const struct ranking *ranking, struct walk *walk)
{
    const struct graph *graph = ranking->graph;
    for (uint32_t node = 1; node <= walk->block_count; node++)
        for (uint32_t i = graph_first_edge(graph, node);
             ranking->ranks[node] < ranking->weakest && i < graph_edge_end(graph, node); i++)
            if (graph->strengths.items[i] == ranking->weakest)
                walk_reach(walk, graph->edges.items[i].target);
}

static void remove_needless_edges(struct graph *graph, const uint8_t *ranks)
{
    struct edge *edges = graph->edges.items;
    uint32_t kept = 0, next = 0;
    for (uint32_t node = 1; node <= graph_node_count(graph); node++) {
        const uint32_t first_kept = kept;
        for (; next < graph_edge_end(graph, node); next++) {
            struct edge edge = edges[next];
            bool is_repeat = kept > first_kept && edges[kept - 1].target == edge.target &&
                             edges[kept - 1].label == edge.label;
            uint8_t rank = ranks[edge.target];
            uint8_t weakest = rank == EDGE_STRENGTH_COUNT ? EDGE_INTERIOR : rank;
            if (!is_repeat && ranks[node] <= rank && graph->strengths.items[next] <= weakest)
                edges[kept++] = edge;
        }
        graph->edge_ends.items[node] = kept;
    }
    graph->edges.count = graph->strengths.count = kept;
}

bool reach_by_strength(struct walk *walk, struct graph *graph)
{
    struct ranking ranking = {.graph = graph, .ranks = malloc(walk->block_count + 1)};
    if (!ranking.ranks)
        return false;
    for (uint32_t node = 0; node <= walk->block_count; node++)
        ranking.ranks[node] = EDGE_STRENGTH_COUNT;
    walk->follow = follow_strong;
    walk->context = &ranking;
    walk_reach(walk, walk->block_count);
    for (; ranking.weakest < EDGE_STRENGTH_COUNT; ranking.weakest++) {
        start_round(&ranking, walk);
        walk_finish(walk);
    }
    remove_needless_edges(graph, ranking.ranks);
    free(ranking.ranks);
    walk->follow = follow_all;
    walk->context = graph;
    return true;
}
