/* Makes any number of distinct stacks, and so makes the profile grow. */
#pragma once

#include "hazards.h"

static void descend(unsigned path, int depth);

DEFINE_SITE(leaf, 100)

static SITE void go_left(unsigned path, int depth)
{
    descend(path, depth);
    keep(NULL);
}

static SITE void go_right(unsigned path, int depth)
{
    descend(path, depth);
    keep(NULL);
}

static SITE void descend(unsigned path, int depth)
{
    if (depth == 0)
        free(leaf());
    else
        (path % 2 ? go_left : go_right)(path / 2, depth - 1);
    keep(NULL);
}

/* Allocates and frees one block at each of 2^depth stacks. */
static inline void visit_stacks(int depth)
{
    for (unsigned path = 0; path < 1U << depth; path++)
        descend(path, depth);
}
