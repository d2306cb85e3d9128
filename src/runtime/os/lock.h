/* A lock for the runtime's rare work: growing a table, admitting a thread.
 *
 * The holder takes no signals, so a handler can neither wait for its own thread nor fork in the
 * middle. Nobody waits for ever: a holder may be stopped, or starved by a real-time thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct lock {
    uint32_t state;
    uint64_t holder_signal_mask;
};

/* False if the lock stayed taken for ten seconds. The caller then gives up its work. */
bool lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);
