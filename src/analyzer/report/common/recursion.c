#include "analyzer/report/common/recursion.h"

#include "analyzer/analysis/sites/python.h"

/* A shorter run is as quickly read as the line that would stand for it. */
enum { LEAST_FOLDED_FRAMES = 3 };

struct recursion recursion_from(struct stack_walk walk, uint32_t stack, size_t frame_count)
{
    const struct analysis *analysis = walk.analysis;
    const struct analysis_stack *found = &analysis->stacks[stack];
    bool is_python = python_innermost_location(analysis, found->node);
    struct recursion recursion = {.cursor = {walk, frame_count, is_python}};
    map_put(&recursion.seen_sites, found->site, 0, true);
    return recursion;
}

static uint32_t next_location(struct recursion_cursor *cursor)
{
    while (cursor->frames_left) {
        cursor->frames_left--;
        uint32_t id = stack_walk_next(&cursor->walk);
        if (!cursor->skips_interpreter || !cursor->walk.analysis->locations[id].is_interpreter)
            return id;
    }
    return 0;
}

/* How many of the next frames are at this site, or for site 0 at any that has been seen. */
static size_t count_run(const struct recursion *recursion, uint32_t site)
{
    struct recursion_cursor cursor = recursion->cursor;
    size_t count = 0;
    for (uint32_t id; (id = next_location(&cursor)); count++) {
        uint32_t next = cursor.walk.analysis->locations[id].site;
        if (site ? next != site : !map_get(&recursion->seen_sites, next, 0))
            break;
    }
    return count;
}

struct recursion_step recursion_next(struct recursion *recursion)
{
    struct recursion_cursor ahead = recursion->cursor;
    struct recursion_step step = {.location = next_location(&ahead)};
    if (!step.location)
        return step;
    uint32_t site = ahead.walk.analysis->locations[step.location].site;
    step.frame_count = count_run(recursion, site);
    size_t seen_count = count_run(recursion, 0);
    if (seen_count >= LEAST_FOLDED_FRAMES && seen_count > step.frame_count)
        step = (struct recursion_step){0, seen_count};
    map_put(&recursion->seen_sites, site, 0, true);
    for (size_t i = 0; i < step.frame_count; i++)
        next_location(&recursion->cursor);
    return step;
}

void recursion_free(struct recursion *recursion)
{
    map_free(&recursion->seen_sites);
}
