/* Names for code that a JIT compiler made, from the map that it writes for perf. */
#pragma once

#include "analyzer/symbols/files/finder.h"
#include "analyzer/symbols/names/lookup.h"

enum perf_map_outcome {
    PERF_MAP_MISSING,
    PERF_MAP_READ,
    PERF_MAP_AMBIGUOUS, /* Some address has had several names, and got the last. */
};

enum perf_map_outcome perf_map_look_up(const struct finder *finder,
                                       const struct profile_process *process, struct lookup lookup,
                                       struct names *names);
