/* Names for code that a JIT compiler made, from the map that it writes for perf. */
#pragma once

#include "symbols/finder.h"
#include "symbols/lookup.h"

void perf_map_look_up(const struct finder *finder, const struct profile_process *process,
                      struct lookup lookup, struct names *names);
