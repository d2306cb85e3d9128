/* Searches the roots of the calling process: its threads' registers, and the memory that
 * shared/scan/roots.h chooses. */
#pragma once

#include "runtime/lost/exit_point.h"
#include "runtime/lost/graph.h"
#include "runtime/lost/stop.h"

/* Reaches every block that the program can. Returns 0 or -errno. */
int roots_search(struct graph *graph, const struct tracker *tracker, const struct exit_point *exit,
                 struct stopped_thread *threads);
