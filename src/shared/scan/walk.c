#include "shared/scan/walk.h"

bool walk_step(struct walk *walk)
{
    if (walk->followed_count == walk->queued_count)
        return false;
    walk->current = walk->queue[walk->followed_count++];
    walk->follow(walk->context, walk, walk->current);
    walk->current = 0;
    return true;
}

void walk_finish(struct walk *walk)
{
    while (walk_step(walk)) {
    }
}

/* Starts a walk from each block that no earlier walk has reached, and leaves those starts marked as
 * candidates. A candidate cannot reach a later one, but a later one may reach it. */
static void find_candidates(struct walk *walk)
{
    walk->queued_count = walk->followed_count = 0;
    for (uint32_t block = 1; block <= walk->block_count; block++) {
        walk_reach(walk, block);
        walk_finish(walk);
    }
    for (uint32_t i = 0; i < walk->queued_count; i++) {
        uint32_t *parent = &walk->parents[walk->queue[i]];
        *parent = *parent == WALK_START ? WALK_CANDIDATE : 0;
    }
}

static uint32_t lowest_on_cycle(const struct walk *walk, const struct lost_visitor *visitor)
{
    uint32_t lowest = walk->start;
    for (uint32_t block = walk->parents[lowest]; block != walk->start; block = walk->parents[block])
        if (visitor->rank(visitor->context, block) < visitor->rank(visitor->context, lowest))
            lowest = block;
    return lowest;
}

/* From the last candidate to the first, those that are still unreached at their turn are roots. */
void walk_split_lost(struct walk *walk, const struct lost_visitor *visitor)
{
    find_candidates(walk);
    for (uint32_t block = walk->block_count; block > 0; block--) {
        if (walk->parents[block] != WALK_CANDIDATE)
            continue;
        walk->queued_count = walk->followed_count = 0;
        walk->start = block;
        walk_reach(walk, block);
        walk_finish(walk);
        bool is_cycle = walk->parents[block] != WALK_START;
        struct lost_structure structure = {.root =
                                               is_cycle ? lowest_on_cycle(walk, visitor) : block,
                                           .is_cycle = is_cycle,
                                           .blocks = walk->queue,
                                           .block_count = walk->queued_count};
        visitor->visit(visitor->context, &structure);
    }
    walk->start = 0;
}
