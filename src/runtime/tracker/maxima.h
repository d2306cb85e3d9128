/* The maximum of a stack or a label that many threads share.
 *
 * An account tells its total only of whole steps, so a thousand threads that each hold half a step
 * would go unnoticed. In a process with many threads, the parts below a step are therefore added up
 * every few milliseconds, and raise the totals' maxima. */
#pragma once

#include "runtime/tracker/state.h"

static inline bool maxima_are_due(const struct tracker *tracker, uint64_t now_ns)
{
    enum { LEAST_THREADS = 16 }; /* With fewer, the steps alone are close enough. */
    return LOAD(tracker->threads.records.count) > LEAST_THREADS &&
           pace_is_due(&tracker->maxima.pace, now_ns);
}

/* Does nothing if another thread is at it. */
void maxima_update(struct tracker *tracker);
