#include "analyzer/analysis/sites/site_finder.h"

#include <stdlib.h>

#define ONLY_PLUMBING UINT32_MAX

static uint32_t first_not_plumbing(const struct analysis *analysis, struct analysis_frame frame)
{
    for (uint32_t i = 0; i < frame.location_count; i++)
        if (!analysis->locations[frame.first_location + i].plumbing)
            return frame.first_location + i;
    return 0;
}

bool site_finder_open(struct site_finder *finder, const struct analysis *analysis)
{
    *finder = (struct site_finder){
        .nodes = analysis->nodes,
        .of_frame = calloc((size_t)analysis->frame_count + 1, sizeof(uint32_t)),
        .of_node = calloc((size_t)analysis->node_count + 1, sizeof(uint32_t)),
    };
    if (!finder->of_frame || !finder->of_node)
        return false;
    for (uint32_t id = 1; id < analysis->frame_count; id++)
        finder->of_frame[id] = first_not_plumbing(analysis, analysis->frames[id]);
    return true;
}

void site_finder_close(struct site_finder *finder)
{
    free(finder->of_frame);
    free(finder->of_node);
}

uint32_t site_finder_location(const struct site_finder *finder, uint32_t node)
{
    uint32_t found = 0;
    uint32_t outer = node;
    while (outer >= FORMAT_FIRST_NODE && !(found = finder->of_frame[finder->nodes[outer].frame]) &&
           !(found = finder->of_node[outer]))
        outer = finder->nodes[outer].parent;
    for (; node != outer; node = finder->nodes[node].parent)
        finder->of_node[node] = found ? found : ONLY_PLUMBING;
    return found == ONLY_PLUMBING ? 0 : found;
}
