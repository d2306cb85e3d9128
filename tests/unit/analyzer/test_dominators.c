/* Dominators and shared labels, against their definitions, on seeded random graphs. */
#include "../unit.h"

#include "analyzer/holders/graph/sharing.h"

#include <string.h>

enum { MOST_NODES = 60, LABELS = 3, GRAPHS = 400 };

/* Marks what a node leads to without passing through `removed`. */
static void mark(const struct graph *graph, uint32_t node, uint32_t removed, bool *is_reached)
{
    if (node == removed || is_reached[node])
        return;
    is_reached[node] = true;
    for (uint32_t i = graph_first_edge(graph, node); i < graph_edge_end(graph, node); i++)
        mark(graph, graph->edges.items[i].target, removed, is_reached);
}

static struct graph random_graph(uint64_t *random)
{
    struct graph graph = {0};
    const uint32_t count = 2 + (uint32_t)random_below(random, MOST_NODES - 1);
    const uint64_t most_edges = 2 + random_below(random, 4);
    for (uint32_t node = 1; node <= count; node++) {
        graph_add_node(&graph);
        for (uint64_t left = node == count ? 4 : random_below(random, most_edges); left > 0; left--)
            graph_add_edge(&graph,
                           (struct edge){1 + (uint32_t)random_below(random, count - 1),
                                         1 + (uint32_t)random_below(random, LABELS)},
                           EDGE_CERTAIN);
    }
    return graph;
}

static bool dominates(const struct dominators *dominators, uint32_t upper, uint32_t node)
{
    while (node && node != upper)
        node = dominators->parents[node];
    return node;
}

static void a_subtree_is_what_its_removal_makes_unreachable(void **unused)
{
    (void)unused;
    for (uint64_t seed = 1; seed <= GRAPHS; seed++) {
        struct graph graph = random_graph(&(uint64_t){seed});
        const uint32_t top = graph_node_count(&graph);
        struct dominators dominators;
        assert_true(dominators_find(&graph, &dominators));
        bool before[MOST_NODES + 1] = {0};
        mark(&graph, top, 0, before);
        for (uint32_t removed = 1; removed < top; removed++) {
            bool after[MOST_NODES + 1] = {0};
            mark(&graph, top, removed, after);
            for (uint32_t node = 1; node < top; node++)
                assert_int_equal(before[node] && dominates(&dominators, removed, node),
                                 before[node] && !after[node]);
        }
        dominators_free(&dominators);
        graph_free(&graph);
    }
}

static bool label_leads_to(const struct graph *graph, uint32_t source, uint32_t label,
                           uint32_t node)
{
    bool is_reached[MOST_NODES + 1] = {0};
    for (uint32_t i = graph_first_edge(graph, source); i < graph_edge_end(graph, source); i++)
        if (graph->edges.items[i].label == label)
            mark(graph, graph->edges.items[i].target, source, is_reached);
    return is_reached[node];
}

static void the_top_shares_a_node_among_the_labels_that_lead_to_it(void **unused)
{
    (void)unused;
    for (uint64_t seed = 1; seed <= GRAPHS; seed++) {
        struct graph graph = random_graph(&(uint64_t){seed});
        const uint32_t top = graph_node_count(&graph);
        struct dominators dominators;
        struct sharing sharing;
        assert_true(dominators_find(&graph, &dominators));
        assert_true(sharing_find(&graph, &dominators, &sharing));
        for (uint32_t node = 1; node < top; node++) {
            if (dominators.parents[node] != top)
                continue;
            struct label_set expected = {0};
            for (uint32_t label = 1; label <= LABELS; label++)
                if (label_leads_to(&graph, top, label, node))
                    expected.labels[expected.count++] = label;
            assert_memory_equal(sharing.sets.items[sharing.set_ids[node]].labels, expected.labels,
                                sizeof expected.labels);
        }
        sharing_free(&sharing);
        dominators_free(&dominators);
        graph_free(&graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_subtree_is_what_its_removal_makes_unreachable),
        cmocka_unit_test(the_top_shares_a_node_among_the_labels_that_lead_to_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
