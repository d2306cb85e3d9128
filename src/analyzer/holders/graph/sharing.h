/* Finds, for each node, the labels of the edges by which its closest dominator leads to it.
 *
 * With one label, the node belongs to that member of the dominator, however many pointers the
 * member has. With several, those members share it, and removing any one of them would not free it.
 */
#pragma once

#include "analyzer/holders/graph/dominators.h"
#include "analyzer/util/map.h"

enum { LABEL_SET_CAPACITY = 4 };

struct label_set {
    uint32_t labels[LABEL_SET_CAPACITY]; /* Ascending. */
    uint8_t count;
    bool has_more;
};

struct sharing {
    uint32_t *set_ids;            /* By node. */
    ARRAY(struct label_set) sets; /* Set 0 is empty: the dominator's edges have no labels. */
    struct map set_of_labels;
    bool out_of_memory;
};

/* False if there is no memory. Call sharing_free either way. */
bool sharing_find(const struct graph *graph, const struct dominators *dominators,
                  struct sharing *sharing);
void sharing_free(struct sharing *sharing);
