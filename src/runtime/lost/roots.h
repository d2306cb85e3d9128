/* Finds the memory from which the program can reach its blocks.
 *
 * That is everything mapped, except what is known to be something else: the allocator's, dead parts
 * of stacks, and heaptally's own. So memory of unknown origin, such as the loader's or that of a
 * raw system call, can hide a leak but never makes a block seem lost. */
#pragma once

#include "runtime/lost/exit_point.h"
#include "runtime/lost/graph.h"
#include "runtime/lost/stop.h"

/* Marks every block that can be reached. Returns 0 or -errno. */
int roots_search(struct graph *graph, const struct tracker *tracker, const struct exit_point *exit,
                 const struct stopped_thread *threads);
