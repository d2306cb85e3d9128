#include "analyzer/holders/scan/paths.h"

#include "analyzer/holders/graph/reach.h"
#include "analyzer/holders/names/labels.h"
#include "analyzer/report/common/names.h"

#include <stdlib.h>

enum { MOST_STEPS = 12 };

/* The path to a node, as a number: equal steps from equal paths share one. A step that repeats the
 * one before adds nothing, so the path along a list stays short. */
struct path {
    uint32_t before, step_count;
    const char *step;
};

struct tracer {
    struct scan *scan;
    const uint32_t *groups;
    uint32_t *path_ids; /* By node. */
    ARRAY(struct path) paths;
    struct map path_of_step, step_of_block;
    bool out_of_memory;
};

static uint32_t extend(struct tracer *tracer, uint32_t before, const char *step)
{
    const struct path *paths = tracer->paths.items;
    for (uint32_t id = before; id; id = paths[id].before)
        if (paths[id].step == step)
            return id;
    if (paths[before].step_count == MOST_STEPS)
        return before;
    /* Adding a path may move the array, so nothing is read from it meanwhile. */
    const struct path longer = {before, paths[before].step_count + 1, step};
    uint32_t id = MAP_INDEX(&tracer->path_of_step, before, (uintptr_t)step, &tracer->paths, longer);
    tracer->out_of_memory |= !id;
    return id;
}

/* "Client . buf", or for a block without a type, "a block from parse". */
static const char *step_through(struct tracer *tracer, uint32_t block, uint32_t label)
{
    struct scan *scan = tracer->scan;
    struct naming *naming = &scan->naming;
    const char *type = scan_layout_of(scan, block)->type_name;
    const char *function = type || scan->profile->process.mode != FORMAT_MODE_EXACT
                               ? NULL
                               : scan->site_functions[scan_account_of(scan, block)];
    const uint64_t subject = (uintptr_t)(type ? type : function),
                   detail = (uint64_t)label << 1 | !type;
    const char *step = (const char *)(uintptr_t)map_get(&tracer->step_of_block, subject, detail);
    if (step)
        return step;
    if (type && label)
        step = labels_format(naming, "%s . %s", labels_shorten(naming, type),
                             naming->labels.items[label].name);
    else if (type)
        step = labels_shorten(naming, type);
    else
        step = function ? labels_format(naming, "a block from %s", labels_shorten(naming, function))
                        : labels_format(naming, "a block");
    tracer->out_of_memory |= !map_put(&tracer->step_of_block, subject, detail, (uintptr_t)step);
    return step;
}

static void add_steps(struct text *text, const struct path *paths, uint32_t id)
{
    if (paths[id].before) {
        add_steps(text, paths, paths[id].before);
        text_add(text, " -> ");
    }
    text_add(text, paths[id].step);
}

static void write_path(struct tracer *tracer, uint32_t block)
{
    struct profile_holder *group = &tracer->scan->profile->holders[tracer->groups[block]];
    if (group->path || !tracer->path_ids[block])
        return;
    char buffer[NAME_BYTES];
    struct text text = TEXT_IN(buffer);
    add_steps(&text, tracer->paths.items, tracer->path_ids[block]);
    if (tracer->paths.items[tracer->path_ids[block]].step_count == MOST_STEPS)
        text_add(&text, " -> ...");
    group->path = labels_format(&tracer->scan->naming, "%s", text.data);
}

/* The walk is breadth first, so it meets each group at its block that is nearest to a root. */
static void follow(void *context, struct walk *walk, uint32_t node)
{
    struct tracer *tracer = context;
    const struct scan *scan = tracer->scan;
    const struct graph *graph = &scan->capture.graph;
    const bool is_block = scan_block_of(scan, node), is_top = node == graph_node_count(graph);
    if (is_block)
        write_path(tracer, node);
    uint32_t path = tracer->path_ids[node], label = UINT32_MAX;
    for (uint32_t i = graph_first_edge(graph, node); i < graph_edge_end(graph, node); i++) {
        const struct edge edge = graph->edges.items[i];
        if (walk_has_reached(walk, edge.target))
            continue;
        if (edge.label != label && is_block)
            path = extend(tracer, tracer->path_ids[node], step_through(tracer, node, edge.label));
        else if (edge.label != label && is_top)
            path = extend(tracer, 0, scan->naming.labels.items[edge.label].name);
        label = edge.label;
        tracer->path_ids[edge.target] = path;
        walk_reach(walk, edge.target);
    }
}

bool paths_add(struct scan *scan, const uint32_t *groups)
{
    const struct graph *graph = &scan->capture.graph;
    struct tracer tracer = {.scan = scan,
                            .groups = groups,
                            .path_ids =
                                array_allocate(graph_node_count(graph) + 1, sizeof(uint32_t))};
    struct walk walk;
    tracer.out_of_memory =
        !reach_begin(&walk, graph) || !tracer.path_ids || !ARRAY_PUSH(&tracer.paths);
    if (!tracer.out_of_memory) {
        walk.follow = follow;
        walk.context = &tracer;
        walk_reach(&walk, graph_node_count(graph));
        walk_finish(&walk);
    }
    reach_end(&walk);
    free(tracer.path_ids);
    free(tracer.paths.items);
    map_free(&tracer.path_of_step);
    map_free(&tracer.step_of_block);
    return !tracer.out_of_memory;
}
