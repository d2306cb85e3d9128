/* The peaks of the process and of each thread.
 *
 * A thread's *balance* is what it allocated less what it freed, whoever's the blocks were. The
 * process's live bytes are the sum of the balances, but one shared counter would cost more than all
 * the rest. So a thread publishes its balance only
 *
 * - at each of its first events, which makes small programs and quiet threads exact;
 * - when it has moved by FORMAT_PEAK_BATCH_BYTES, which bounds the error for each thread;
 * - when it passes the peak while no other thread publishes, which makes one thread exact.
 *
 * The fast paths only compare kept_bytes with a floor and a ceiling that stand for all three. */
#pragma once

#include "runtime/tracker/state.h"

void peak_init_thread(struct thread *thread);

/* Does what is due, and sets the floor and ceiling anew. `caller` is NULL except on allocation. */
void peak_settle(struct thread *thread, const struct caller *caller);

static ALWAYS_INLINE bool peak_is_over_ceiling(const struct format_thread *record)
{
    return record->kept_bytes > this_thread.kept_ceiling;
}

static ALWAYS_INLINE bool peak_is_under_floor(const struct format_thread *record)
{
    return record->kept_bytes < this_thread.kept_floor;
}

/* Freeing another thread's block lowers the calling thread's balance, as its own frees do. */
static ALWAYS_INLINE void peak_note_remote_free(struct thread *thread, int64_t bytes)
{
    arch_local_add(&thread->freed_for_others, bytes);
    arch_local_add(&this_thread.kept_floor, bytes);
}

/* Publishes the calling thread's balance now, and sets its floor and ceiling anew. */
void peak_replan(struct thread *thread);

/* Publishes what a thread has held back: the calling thread, or a dead one. */
void peak_flush(struct thread *thread);
