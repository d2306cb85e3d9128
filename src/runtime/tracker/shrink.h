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

/* Call this whenever the process's live bytes have changed by a batch. It mostly does nothing. */
void shrink_if_due(struct tracker *tracker, uint64_t now_ns);

/* Waits until the words that are sealed now are free again. False if that took too long. */
static inline bool shrink_wait(struct tracker *tracker)
{
    if (!lock_acquire(&tracker->shrinker.lock))
        return false;
    lock_release(&tracker->shrinker.lock);
    return true;
}
