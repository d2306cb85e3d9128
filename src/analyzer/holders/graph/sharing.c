/* An edge into a node comes from its closest dominator, or from the subtree of one of its siblings
 * in the tree of dominators. Edges of the first kind give labels, and edges of the second kind pass
 * the sibling's labels on. */
#include "analyzer/holders/graph/sharing.h"

#include <stdlib.h>
#include <string.h>

struct sibling_link {
    uint32_t target, next;
};

struct spread {
    const struct graph *graph;
    const struct dominators *dominators;
    struct sharing *sharing;
    uint32_t *first_links; /* By node. */
    ARRAY(struct sibling_link) links;
};

static uint32_t intern(struct sharing *sharing, const struct label_set *set)
{
    uint64_t key[2];
    memcpy(key, set->labels, sizeof key);
    uint32_t id = MAP_INDEX(&sharing->set_of_labels, key[0], key[1] | (uint64_t)set->has_more << 63,
                            &sharing->sets, *set);
    sharing->out_of_memory |= !id;
    return id;
}

/* A full set no longer changes, which bounds how often a node's set can. */
static bool add_label(struct label_set *set, uint32_t label)
{
    uint8_t position = 0;
    while (position < set->count && set->labels[position] < label)
        position++;
    if (set->has_more || (position < set->count && set->labels[position] == label))
        return false;
    if (set->count == LABEL_SET_CAPACITY)
        return set->has_more = true;
    memmove(&set->labels[position + 1], &set->labels[position],
            (set->count++ - position) * sizeof label);
    set->labels[position] = label;
    return true;
}

/* Returns whether the node's set has grown. */
static bool add_labels(struct sharing *sharing, uint32_t node, struct label_set added)
{
    struct label_set set = sharing->sets.items[sharing->set_ids[node]];
    bool has_grown = false;
    for (uint8_t i = 0; i < added.count; i++)
        has_grown |= add_label(&set, added.labels[i]);
    has_grown |= added.has_more && !set.has_more;
    set.has_more |= added.has_more;
    if (has_grown)
        sharing->set_ids[node] = intern(sharing, &set);
    return has_grown;
}

/* `path` has the node's dominators by their depths, and the node itself. */
static void sort_edges(struct spread *spread, uint32_t node, const uint32_t *path,
                       const uint32_t *depths, const bool *has_labels)
{
    const struct graph *graph = spread->graph;
    for (uint32_t i = graph_first_edge(graph, node); i < graph_edge_end(graph, node); i++) {
        struct edge edge = graph->edges.items[i];
        uint32_t dominator = spread->dominators->parents[edge.target];
        if (!has_labels[dominator])
            continue;
        if (dominator == node) {
            if (edge.label)
                add_labels(spread->sharing, edge.target,
                           (struct label_set){{edge.label}, 1, false});
            continue;
        }
        uint32_t sibling = path[depths[edge.target]];
        if (sibling == edge.target)
            continue;
        if (ARRAY_APPEND(&spread->links,
                         (struct sibling_link){edge.target, spread->first_links[sibling]}))
            spread->first_links[sibling] = (uint32_t)spread->links.count - 1;
        else
            spread->sharing->out_of_memory = true;
    }
}

static void mark_labelled_nodes(const struct graph *graph, bool *has_labels)
{
    for (uint32_t node = 1; node <= graph_node_count(graph); node++)
        for (uint32_t i = graph_first_edge(graph, node); i < graph_edge_end(graph, node); i++)
            has_labels[node] |= graph->edges.items[i].label != 0;
}

/* Visits the tree of dominators depth first, so that each node's dominators are at hand. */
static bool link_siblings(struct spread *spread)
{
    const struct dominators *dominators = spread->dominators;
    const size_t count = graph_node_count(spread->graph) + 1;
    uint32_t *arrays = array_allocate(4 * count, sizeof *arrays);
    bool *has_labels = array_allocate(count, sizeof *has_labels);
    if (arrays && has_labels) {
        uint32_t *depths = arrays, *path = depths + count;
        uint32_t *next_children = path + count, *siblings = next_children + count;
        mark_labelled_nodes(spread->graph, has_labels);
        for (uint32_t i = 2; i <= dominators->reached_count; i++) {
            uint32_t node = dominators->order[i], parent = dominators->parents[node];
            depths[node] = depths[parent] + 1;
            siblings[node] = next_children[parent];
            next_children[parent] = node;
        }
        for (uint32_t node = dominators->order[1]; node;) {
            path[depths[node]] = node;
            sort_edges(spread, node, path, depths, has_labels);
            uint32_t parent = node;
            while (parent && !(node = next_children[parent]))
                parent = dominators->parents[parent];
            next_children[parent] = siblings[node];
        }
    }
    bool has_memory = arrays && has_labels;
    free(arrays);
    free(has_labels);
    return has_memory;
}

static bool pass_labels_on(const struct spread *spread)
{
    struct sharing *sharing = spread->sharing;
    const struct sibling_link *links = spread->links.items;
    ARRAY(uint32_t) pending = {0};
    bool has_memory = true;
    for (uint32_t node = 1; has_memory && node <= graph_node_count(spread->graph); node++) {
        has_memory = ARRAY_APPEND(&pending, node);
        while (has_memory && pending.count && !sharing->out_of_memory) {
            uint32_t source = pending.items[--pending.count], id = sharing->set_ids[source];
            for (uint32_t i = spread->first_links[source]; has_memory && i; i = links[i].next)
                if (sharing->set_ids[links[i].target] != id &&
                    add_labels(sharing, links[i].target, sharing->sets.items[id]))
                    has_memory = ARRAY_APPEND(&pending, links[i].target);
        }
    }
    free(pending.items);
    return has_memory;
}

bool sharing_find(const struct graph *graph, const struct dominators *dominators,
                  struct sharing *sharing)
{
    const size_t count = graph_node_count(graph) + 1;
    *sharing = (struct sharing){.set_ids = array_allocate(count, sizeof *sharing->set_ids)};
    struct spread spread = {.graph = graph,
                            .dominators = dominators,
                            .sharing = sharing,
                            .first_links = array_allocate(count, sizeof *spread.first_links)};
    bool has_memory = sharing->set_ids && spread.first_links && ARRAY_PUSH(&sharing->sets) &&
                      ARRAY_PUSH(&spread.links) && link_siblings(&spread) &&
                      pass_labels_on(&spread);
    free(spread.first_links);
    free(spread.links.items);
    return has_memory && !sharing->out_of_memory;
}

void sharing_free(struct sharing *sharing)
{
    free(sharing->set_ids);
    free(sharing->sets.items);
    map_free(&sharing->set_of_labels);
    *sharing = (struct sharing){0};
}
