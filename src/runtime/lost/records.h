/* Writes the lost blocks into the profile, with the structures that they form. */
#pragma once

#include "runtime/lost/graph.h"

/* The graph's walk has reached all that is not lost. Returns 0 or -errno. */
int records_write(struct tracker *tracker, struct graph *graph);
