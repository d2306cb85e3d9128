/* The runtime has no thread and no timer, so the threads that allocate do its recurring jobs. */
#pragma once

#include "runtime/tracker/history.h"
#include "runtime/tracker/maxima.h"
#include "runtime/tracker/shrink.h"

/* Costs one reading of the coarse clock when nothing is due. Not for a nested event. */
static ALWAYS_INLINE void upkeep_if_due(struct tracker *tracker)
{
    uint64_t now_ns = sys_coarse_clock_ns();
    if (UNLIKELY(maxima_are_due(tracker, now_ns)))
        maxima_update(tracker);
    if (UNLIKELY(shrink_is_due(tracker, now_ns)))
        shrink(tracker, now_ns);
    history_tick_if_due(tracker, now_ns);
}
