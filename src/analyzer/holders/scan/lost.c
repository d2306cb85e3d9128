#include "analyzer/holders/scan/lost.h"

#include "analyzer/holders/names/labels.h"
#include "analyzer/report/common/names.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_CYCLE_STEPS = 64, MOST_CYCLE_NAMES = 6, RANKED_LETTERS = 7 };

struct finder_of_lost {
    struct scan *scan;
    const struct walk *walk;
    ARRAY(struct edge) roots;
    ARRAY(struct profile_lost) records;
    struct map record_of_key;
    struct map label_of_shape;
    bool out_of_memory;
};

/* A block that the runtime never saw may be referred to in ways that the scan cannot know. */
static void keep_pieces(struct scan *scan, struct walk *walk)
{
    struct graph *graph = &scan->capture.graph;
    const uint32_t label = labels_add(
        &scan->naming,
        (struct label){.name = labels_format(&scan->naming, "heap memory that was not tracked"),
                       .kind = HOLDER_OTHER});
    for (uint32_t block = 1; block <= scan->capture.blocks.count; block++) {
        if (scan_block_of(scan, block)->is_marked && !walk_has_reached(walk, block)) {
            graph_add_edge(graph, (struct edge){block, label}, EDGE_WEAK);
            walk_reach(walk, block);
            walk_finish(walk);
        }
    }
}

/* Typed blocks come first. Among them, it is the one whose stack came first, or without a stack for
 * every block, the first by the alphabet. */
static uint64_t rank(void *context, uint32_t block)
{
    const struct scan *scan = ((const struct finder_of_lost *)context)->scan;
    const char *type = scan_layout_of(scan, block)->type_name;
    uint64_t order = 0;
    if (scan->profile->process.mode == FORMAT_MODE_EXACT)
        order = scan_account_of(scan, block);
    else
        for (size_t i = 0; type && i < RANKED_LETTERS; i++)
            order = order << 8 | (i < strlen(type) ? (uint8_t)type[i] : 0);
    return (uint64_t)!type << 63 | order;
}

static const char *name_of(const struct scan *scan, uint32_t block)
{
    const char *type = scan_layout_of(scan, block)->type_name;
    if (type || scan->profile->process.mode != FORMAT_MODE_EXACT)
        return type;
    return scan->site_functions[scan_account_of(scan, block)];
}

/* Lists the distinct names on a cycle, against the direction of its pointers. Where the root has a
 * type, blocks without one are the insides of containers, and are left out. */
static size_t list_cycle(const struct finder_of_lost *finder, uint32_t root, const char **names)
{
    const struct scan *scan = finder->scan;
    size_t count = 1;
    uint32_t block = finder->walk->parents[root];
    for (int steps = 0; block != root && steps < MOST_CYCLE_STEPS && count < MOST_CYCLE_NAMES;
         steps++) {
        const char *name = name_of(scan, block);
        if (name && name != names[count - 1] && name != names[0] &&
            (scan_layout_of(scan, block)->type_name || !scan_layout_of(scan, root)->type_name))
            names[count++] = name;
        block = finder->walk->parents[block];
    }
    return count;
}

static const char *describe(struct scan *scan, uint32_t root, const char **names, size_t count,
                            bool is_cycle)
{
    const char *lead = scan_layout_of(scan, root)->type_name || !names[0] ? "" : "blocks from ";
    const char *first = names[0] ? labels_shorten(&scan->naming, names[0]) : "blocks";
    const char *text = labels_format(&scan->naming, "%s%s", lead, first);
    if (!is_cycle || !names[0])
        return text;
    while (--count > 0)
        text = labels_format(&scan->naming, "%s -> %s", text,
                             labels_shorten(&scan->naming, names[count]));
    return labels_format(&scan->naming, "%s -> %s", text, first);
}

static uint32_t label_for(struct finder_of_lost *finder, const struct lost_structure *structure)
{
    struct scan *scan = finder->scan;
    const char *names[MOST_CYCLE_NAMES] = {name_of(scan, structure->root)};
    size_t count = structure->is_cycle ? list_cycle(finder, structure->root, names) : 1;
    uint64_t *label =
        map_slot(&finder->label_of_shape, map_hash_bytes(0, (const char *)names, sizeof names),
                 structure->is_cycle);
    if (label && !*label) {
        const char *name = describe(scan, structure->root, names, count, structure->is_cycle);
        if (ARRAY_APPEND(&scan->naming.labels, (struct label){name, name, HOLDER_BLOCK, NULL, 0}) &&
            ARRAY_APPEND(&scan->lost_labels, (struct lost_label){0, structure->is_cycle}))
            *label = scan->naming.labels.count - 1;
    }
    finder->out_of_memory |= !label || !*label;
    if (finder->out_of_memory)
        return 0;
    scan->lost_labels.items[*label - scan->first_lost_label].count++;
    return (uint32_t)*label;
}

static void add_structure(void *context, const struct lost_structure *structure)
{
    struct finder_of_lost *finder = context;
    const struct scan *scan = finder->scan;
    finder->out_of_memory |=
        !ARRAY_APPEND(&finder->roots, (struct edge){structure->root, label_for(finder, structure)});
    const uint32_t root_account = scan_account_of(scan, structure->root);
    for (uint32_t i = 0; i < structure->block_count && !finder->out_of_memory; i++) {
        const uint32_t block = structure->blocks[i];
        struct profile_lost key = {
            .account = scan_account_of(scan, block),
            .root_account = root_account,
            .role = format_lost_role(block == structure->root, structure->is_cycle)};
        uint32_t index =
            MAP_INDEX(&finder->record_of_key, (uint64_t)key.account << 32 | root_account, key.role,
                      &finder->records, key);
        if ((finder->out_of_memory = !index))
            return;
        const struct scan_block *found = scan_block_of(scan, block);
        finder->records.items[index].bytes += (int64_t)(found->end - found->start);
        finder->records.items[index].blocks += FORMAT_ONE_BLOCK;
    }
}

bool lost_add_structures(struct scan *scan, struct walk *walk)
{
    struct finder_of_lost finder = {.scan = scan, .walk = walk};
    if (!ARRAY_PUSH(&finder.records))
        return false;
    keep_pieces(scan, walk);
    scan->first_lost_label = (uint32_t)scan->naming.labels.count;
    walk_split_lost(walk, &(struct lost_visitor){rank, add_structure, &finder});
    for (size_t i = 0; i < finder.roots.count; i++)
        graph_add_edge(&scan->capture.graph, finder.roots.items[i], EDGE_WEAK);
    free(scan->profile->lost);
    scan->profile->lost = finder.records.items;
    scan->profile->lost_count = (uint32_t)finder.records.count;
    free(finder.roots.items);
    map_free(&finder.record_of_key);
    map_free(&finder.label_of_shape);
    return !finder.out_of_memory && !scan->capture.graph.out_of_memory;
}
