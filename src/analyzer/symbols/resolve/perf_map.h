/* Names for code that a JIT compiler made, from the map that it writes for perf. */
#pragma once

#include "analyzer/symbols/files/finder.h"
#include "analyzer/symbols/names/lookup.h"

void perf_map_look_up(const struct finder *finder, const struct profile_process *process,
                      struct lookup lookup, struct names *names);
