/* Gives the block table's empty pages back to the kernel after the heap has shrunk.
 *
 * A page whose words are all 0 can be discarded without changing the table, because it then reads
 * as zeros again. No link is ever removed, so a thread may hold a pointer into the page. It only
 * must not write between the check and the discard. So each word is first *sealed*, by a
 * compare-and-swap from 0 to BLOCK_SEALED_WORD, and the discard itself removes the seals. An
 * insertion that meets a seal waits for the lock that the sealing thread holds.
 *
 * Pages with links stay. Those of the top level take 1/64 of the heap's greatest span. */
#pragma once

#include "runtime/tracker/state.h"

#include <stdlib.h>

/* The live blocks are counted each time that the live bytes have changed by a step. */
static inline bool shrink_needs_check(const struct shrinker *shrinker, int64_t live_bytes)
{
    enum { STEP_BYTES = 2 << 20 };
    return llabs(live_bytes - LOAD(shrinker->checked_live_bytes)) >= STEP_BYTES;
}

/* A program may free its heap and then sleep, so an eager sweep follows every step of frees. Other
 * sweeps take only a small share of the time. */
static inline bool shrink_needs_sweep(const struct shrinker *shrinker, int64_t live_bytes,
                                      uint64_t now_ns)
{
    return LOAD(shrinker->is_sweeping) && !LOAD(shrinker->was_refused) &&
           (live_bytes <= LOAD(shrinker->sweep_below_bytes) ||
            pace_is_due(&shrinker->pace, now_ns));
}

/* Ask this whenever the process's live bytes have changed by a batch. */
static inline bool shrink_is_due(const struct tracker *tracker, uint64_t now_ns)
{
    int64_t live_bytes = LOAD(tracker->published_live_bytes);
    return shrink_needs_check(&tracker->shrinker, live_bytes) ||
           shrink_needs_sweep(&tracker->shrinker, live_bytes, now_ns);
}

/* Does nothing if another thread is at it. */
void shrink(struct tracker *tracker, uint64_t now_ns);

/* Waits until the words that are sealed now are free again. False if that took too long. */
static inline bool shrink_wait(struct tracker *tracker)
{
    if (!lock_acquire(&tracker->shrinker.lock))
        return false;
    lock_release(&tracker->shrinker.lock);
    return true;
}
