/* A history of fixed size, of the heap, of resident memory and of the leading stacks.
 *
 * When all
 * points are in use, a new one replaces the point that leaves the smallest gap for its age. */
#pragma once

#include "runtime/tracker/state.h"

void history_init(struct history *history);

/* Takes a point now, unless another thread is taking one. */
void history_tick(struct tracker *tracker);

/* Asks the kernel for the resident size, without recording it. Returns 0 if it cannot be read. */
int64_t history_resident_bytes(void);
