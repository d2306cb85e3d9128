/* --frames: leaves the frames of the other languages out of the tree. */
#include "analyzer/analysis/build/build.h"

#include "analyzer/util/array.h"

#include <stdlib.h>

static bool is_kept(const struct analysis *analysis, uint32_t frame, enum frames_choice choice)
{
    const struct analysis_location *location =
        &analysis->locations[analysis->frames[frame].first_location];
    return frame && (location->language == FORMAT_NATIVE) == (choice == FRAMES_NATIVE);
}

/* `ids` leads from the analysis's old nodes to its new ones. */
static bool redirect_source(struct analysis_source *source, const uint32_t *ids)
{
    uint32_t count = source->profile->node_count;
    uint32_t *nodes = calloc((size_t)count + FORMAT_FIRST_NODE, sizeof *nodes);
    for (uint32_t id = 0; nodes && (id < count || id < FORMAT_FIRST_NODE); id++)
        nodes[id] = ids[source->nodes ? source->nodes[id] : id];
    free(source->nodes);
    return (source->nodes = nodes);
}

bool languages_choose(struct analysis *analysis, enum frames_choice choice)
{
    ARRAY(struct format_node) nodes = {0};
    struct map known = {0};
    uint32_t *ids = calloc((size_t)analysis->node_count + FORMAT_FIRST_NODE, sizeof *ids);
    bool ok = ids && ARRAY_EXTEND(&nodes, FORMAT_FIRST_NODE);
    for (uint32_t root = 0; ok && root < FORMAT_FIRST_NODE; root++)
        ids[root] = root;
    for (uint32_t id = FORMAT_FIRST_NODE; ok && id < analysis->node_count; id++) {
        struct format_node node = {ids[analysis->nodes[id].parent], analysis->nodes[id].frame};
        ids[id] = node.parent;
        if (is_kept(analysis, node.frame, choice))
            ok = (ids[id] = MAP_INDEX(&known, node.parent, node.frame, &nodes, node));
    }
    for (uint32_t i = 0; ok && i < analysis->source_count; i++)
        ok = redirect_source(&analysis->sources[i], ids);
    free(analysis->merged_nodes);
    analysis->nodes = analysis->merged_nodes = nodes.items;
    analysis->node_count = (uint32_t)nodes.count;
    map_free(&known);
    free(ids);
    return ok;
}
