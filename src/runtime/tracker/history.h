/* A history of fixed size, of the heap, of resident memory and of the leading stacks.
 *
 * When all
 * points are in use, a new one replaces the point that leaves the smallest gap for its age. */
#pragma once

#include "runtime/tracker/state.h"

void history_init(struct history *history);

/* Takes a point now, unless another thread is taking one. */
void history_tick(struct tracker *tracker);
