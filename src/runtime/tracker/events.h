/* The general path: allocations and frees of every kind, in every mode.
 *
 * Report an allocation after the real one, and a free before the real one: otherwise another thread
 * could get the address in between. None of these calls changes errno. */
#pragma once

#include "runtime/tracker/state.h"

/* How to treat a new block at an address that is already in the table. */
enum known_address {
    KNOWN_IS_STALE, /* The allocator says that the address was free, so a free was missed. */
    KNOWN_IS_SAME,  /* The block is reported twice, and counts once. */
};

void tracker_allocated(void *block, size_t bytes, const struct caller *caller,
                       enum known_address known);
/* tracker_allocated for a hook's block, which may be NULL. Returns the block. The hook must call
 * this last, so that the call becomes a jump and the host is the caller. */
void *tracker_record(void *block, size_t bytes);
void tracker_freeing(void *block);

/* A block in the middle of a realloc: out of the table, but still in the sums. */
struct move {
    uintptr_t address;
    const struct tracker *tracker; /* NULL if the block was not known. */
    struct block block;
    struct gate *gate; /* With --find-lost, the gate that the thread has entered. */
};

void tracker_move_begin(void *block, struct move *move);
/* A null block means failure, unless bytes is 0: then the old block was freed. */
void tracker_move_end(const struct move *move, void *block, size_t bytes,
                      const struct caller *caller, enum known_address known);

/* Call this when a fast path has left kept_bytes outside of its floor and ceiling. */
void tracker_settle(const struct caller *caller);

/* Begins an event that is not nested, on a thread that the tracker knows. Returns NULL for any
 * other, and otherwise must be followed by tracker_leave. */
static ALWAYS_INLINE struct thread *tracker_enter_quickly(void)
{
    struct thread *thread = this_thread.thread;
    if (UNLIKELY(this_thread.is_busy || !thread))
        return NULL;
    this_thread.is_busy = true;
    SIGNAL_FENCE();
    if (LIKELY(thread->tracker == tracker_current()))
        return thread;
    this_thread.is_busy = false;
    return NULL;
}

/* Enters the tracker for other work on the calling thread's state. Returns NULL if there is no
 * tracker or if the thread is already in it, and otherwise must be followed by tracker_leave. */
struct thread *tracker_enter(void);

static ALWAYS_INLINE void tracker_leave(void)
{
    SIGNAL_FENCE();
    this_thread.is_busy = false;
}
