/* The algorithm of Lengauer and Tarjan, with path compression. Its simpler relatives take quadratic
 * time on a long list whose elements are also in a vector. Nothing recurses, because a list is as
 * deep as it is long.
 *
 * Within this file, a node goes by its *number*: its position in a depth-first search. */
#include "analyzer/holders/graph/dominators.h"

#include <stdlib.h>

struct solver {
    const struct graph *graph;
    uint32_t count;
    uint32_t *nodes;   /* By number. */
    uint32_t *numbers; /* By node. Once the sources are listed, its memory serves as a stack. */
    uint32_t *source_ends, *sources; /* The edges, reversed. */
    uint32_t *ancestors;             /* At first the parents in the search. */
    uint32_t *semi, *lowest, *buckets, *dominators;
};

/* `semi` is not yet in use, and keeps each node's next edge meanwhile. */
static void number_nodes(struct solver *solver)
{
    const struct graph *graph = solver->graph;
    uint32_t node = graph_node_count(graph), current = 0;
    do {
        if (!solver->numbers[node]) {
            uint32_t number = solver->numbers[node] = ++solver->count;
            solver->nodes[number] = node;
            solver->ancestors[number] = current;
            solver->semi[number] = graph_first_edge(graph, node);
            current = number;
        }
        while (current && solver->semi[current] == graph_edge_end(graph, solver->nodes[current]))
            current = solver->ancestors[current];
        if (current)
            node = graph->edges.items[solver->semi[current]++].target;
    } while (current);
}

static void list_sources(struct solver *solver)
{
    const struct graph *graph = solver->graph;
    const struct edge *edges = graph->edges.items;
    for (uint32_t node = 1; node <= graph_node_count(graph); node++)
        for (uint32_t i = graph_first_edge(graph, node);
             solver->numbers[node] && i < graph_edge_end(graph, node); i++)
            solver->source_ends[solver->numbers[edges[i].target]]++;
    for (uint32_t number = 1, start = 0; number <= solver->count; number++) {
        uint32_t source_count = solver->source_ends[number];
        solver->source_ends[number] = start;
        start += source_count;
    }
    for (uint32_t node = 1; node <= graph_node_count(graph); node++)
        for (uint32_t i = graph_first_edge(graph, node);
             solver->numbers[node] && i < graph_edge_end(graph, node); i++)
            solver->sources[solver->source_ends[solver->numbers[edges[i].target]]++] =
                solver->numbers[node];
}

/* Among a node and its ancestors above the number `current`, the one with the lowest semidominator.
 */
static uint32_t evaluate(const struct solver *solver, uint32_t number, uint32_t current)
{
    uint32_t *stack = solver->numbers;
    size_t depth = 0;
    for (uint32_t at = number; solver->ancestors[at] > current; at = solver->ancestors[at])
        stack[depth++] = at;
    while (depth > 0) {
        uint32_t at = stack[--depth], ancestor = solver->ancestors[at];
        if (solver->semi[solver->lowest[ancestor]] < solver->semi[solver->lowest[at]])
            solver->lowest[at] = solver->lowest[ancestor];
        solver->ancestors[at] = solver->ancestors[ancestor];
    }
    return solver->lowest[number];
}

/* A node's bucket lists the nodes whose semidominator it is. The bucket is emptied before the node
 * itself enters one, so one array holds both the heads and the links. */
static void solve(struct solver *solver)
{
    for (uint32_t number = 1; number <= solver->count; number++)
        solver->semi[number] = solver->lowest[number] = number;
    for (uint32_t current = solver->count; current > 0; current--) {
        for (uint32_t at = solver->buckets[current]; at; at = solver->buckets[at]) {
            uint32_t lowest = evaluate(solver, at, current);
            solver->dominators[at] = solver->semi[lowest] < current ? lowest : current;
        }
        uint32_t semi = solver->ancestors[current];
        for (uint32_t i = solver->source_ends[current - 1]; i < solver->source_ends[current]; i++) {
            uint32_t candidate = solver->semi[evaluate(solver, solver->sources[i], current)];
            semi = candidate < semi ? candidate : semi;
        }
        solver->semi[current] = semi;
        solver->buckets[current] = solver->buckets[semi];
        solver->buckets[semi] = current;
    }
    for (uint32_t number = 2; number <= solver->count; number++)
        if (solver->dominators[number] != solver->semi[number])
            solver->dominators[number] = solver->dominators[solver->dominators[number]];
}

bool dominators_find(const struct graph *graph, struct dominators *dominators)
{
    struct solver solver = {.graph = graph};
    const size_t node_count = graph_node_count(graph);
    uint32_t **const arrays[] = {&solver.nodes,     &solver.numbers,   &solver.source_ends,
                                 &solver.ancestors, &solver.semi,      &solver.lowest,
                                 &solver.buckets,   &solver.dominators};
    bool has_memory = (solver.sources = array_allocate(graph->edges.count, sizeof(uint32_t)));
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        has_memory &= (*arrays[i] = array_allocate(node_count + 1, sizeof(uint32_t))) != NULL;
    if (has_memory) {
        number_nodes(&solver);
        list_sources(&solver);
        solve(&solver);
        for (size_t node = 0; node <= node_count; node++)
            solver.numbers[node] = 0;
        for (uint32_t number = 2; number <= solver.count; number++)
            solver.numbers[solver.nodes[number]] = solver.nodes[solver.dominators[number]];
    }
    *dominators = (struct dominators){solver.numbers, solver.nodes, solver.count};
    solver.numbers = solver.nodes = NULL;
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(*arrays[i]);
    free(solver.sources);
    return has_memory;
}

void dominators_free(struct dominators *dominators)
{
    free(dominators->parents);
    free(dominators->order);
    *dominators = (struct dominators){0};
}
