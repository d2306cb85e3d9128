/* Spaces out a recurring job, so that it takes only a small share of the program's time. */
#pragma once

#include "runtime/os/atomic.h"
#include "runtime/os/sys.h"

#include <time.h>

/* Starts zeroed, and due. */
struct pace {
    uint64_t next_ns; /* Of CLOCK_MONOTONIC_COARSE. */
};

static inline bool pace_is_due(const struct pace *pace, uint64_t now_ns)
{
    return now_ns >= LOAD(pace->next_ns);
}

static inline uint64_t pace_begin(void)
{
    return sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* Makes the job due again after 200 times the CPU time that it took since pace_begin. */
static inline void pace_end(struct pace *pace, uint64_t start_ns)
{
    uint64_t cost_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    STORE(pace->next_ns, sys_coarse_clock_ns() + 1 + 200 * cost_ns);
}
