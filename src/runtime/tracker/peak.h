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

/* As shared_raise. No nested event raises a peak, so a single thread needs only a store. */
static ALWAYS_INLINE bool peak_raise(int64_t *peak_bytes, int64_t bytes)
{
    if (!is_single_threaded())
        return shared_raise(peak_bytes, bytes);
    if (bytes <= *peak_bytes)
        return false;
    STORE(*peak_bytes, bytes);
    return true;
}

/* Adds the change of the thread's balance to the process's live bytes. Returns how far the process
 * is below its peak. */
static ALWAYS_INLINE int64_t peak_publish(struct thread *thread, int64_t balance)
{
    struct format_process *process = thread->tracker->process;
    int64_t change = balance - thread->published_balance;
    thread->published_balance = balance;
    int64_t live_bytes = shared_fetch_add(&thread->tracker->published_live_bytes, change) + change;
    if (!peak_raise(&process->peak_bytes, live_bytes))
        return LOAD(process->peak_bytes) - live_bytes;
    shared_fetch_add((int64_t *)&process->peak_number, 1);
    return 0;
}

static ALWAYS_INLINE void peak_raise_own(struct thread *thread, int64_t live_bytes)
{
    if (live_bytes > LOAD(thread->recent_peak_bytes)) {
        STORE(thread->recent_peak_bytes, live_bytes);
        peak_raise(&thread->record->peak_bytes, live_bytes);
    }
}

/* In a heap that grows, every allocation is a new peak. This does no more than record those, and
 * leaves the planning to one peak_settle for each batch. Returns false if that is due. */
static ALWAYS_INLINE bool peak_try_rise(struct thread *thread)
{
    int64_t kept_bytes = LOAD(thread->record->kept_bytes);
    if (kept_bytes > thread->rise_limit || kept_bytes <= this_thread.kept_ceiling)
        return false;
    this_thread.kept_ceiling = kept_bytes;
    peak_raise_own(thread, kept_bytes - LOAD(thread->record->remote_freed_bytes));
    int64_t balance = kept_bytes - thread->freed_for_others;
    if (balance > thread->balance_ceiling) {
        thread->balance_ceiling = balance;
        thread->balance_floor = balance - FORMAT_PEAK_BATCH_BYTES;
        this_thread.kept_floor = kept_bytes - FORMAT_PEAK_BATCH_BYTES;
        peak_publish(thread, balance);
    }
    return true;
}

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
