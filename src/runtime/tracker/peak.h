/* The peaks of the process and of each thread.
 *
 * A thread's *balance* is what it allocated less what it freed, whoever's the blocks were. The
 * process's live bytes are the sum of the balances, but one shared counter would cost more than all
 * the rest. So a thread publishes its balance only
 *
 * - at each of its first events, which makes small programs and quiet threads exact, and
 * - when it has moved by FORMAT_PEAK_BATCH_BYTES, which bounds the error for each thread.
 *
 * While no other thread publishes, it also notes each new peak at once, which makes one thread
 * exact.
 *
 * The fast paths only compare kept_bytes with a floor and a ceiling that stand for all of this. */
#pragma once

#include "runtime/tracker/state.h"

void peak_init_thread(struct thread *thread);

/* Does what is due, and sets the floor and ceiling anew. `caller` is NULL except on allocation. */
void peak_settle(struct thread *thread, const struct caller *caller);

/* No nested event raises the peak, so a single thread needs no atomic instruction. */
static ALWAYS_INLINE void peak_raise_process(struct format_process *process, int64_t live_bytes)
{
    if (live_bytes <= LOAD(process->peak_bytes))
        return;
    if (is_single_threaded()) {
        STORE(process->peak_bytes, live_bytes);
        arch_local_add((int64_t *)&process->peak_number, 1);
    } else if (shared_raise(&process->peak_bytes, live_bytes)) {
        FETCH_ADD(process->peak_number, 1);
    }
}

static ALWAYS_INLINE void peak_raise_own(struct thread *thread, struct format_thread *record,
                                         int64_t live_bytes)
{
    if (live_bytes > LOAD(thread->recent_peak_bytes)) {
        STORE(thread->recent_peak_bytes, live_bytes);
        if (live_bytes > LOAD(record->peak_bytes))
            STORE(record->peak_bytes, live_bytes);
    }
}

/* In a heap that grows, every allocation passes the ceiling. This does no more than record the new
 * peaks, and leaves the publishing and planning to one peak_settle for each batch. Returns false if
 * that is due. The thread must be busy. */
static ALWAYS_INLINE bool peak_try_rise(struct format_thread *record)
{
    int64_t kept_bytes = record->kept_bytes;
    struct thread *thread = this_thread.thread;
    if (LIKELY(kept_bytes <= this_thread.lone_rise_limit) && LIKELY(is_single_threaded())) {
        struct format_process *process = thread->process;
        this_thread.kept_ceiling = thread->recent_peak_bytes = record->peak_bytes = kept_bytes;
        STORE(process->peak_bytes, kept_bytes);
        arch_local_add((int64_t *)&process->peak_number, 1);
        return true;
    }
    if (UNLIKELY(kept_bytes > this_thread.rise_limit))
        return false;
    this_thread.kept_ceiling = kept_bytes;
    peak_raise_own(thread, record, kept_bytes - LOAD(record->remote_freed_bytes));
    /* The floor is a batch below what the thread has published. */
    int64_t above_floor = kept_bytes - this_thread.kept_floor;
    if (above_floor > thread->leading_bytes) {
        peak_raise_process(thread->process, LOAD(thread->tracker->published_live_bytes) +
                                                above_floor - FORMAT_PEAK_BATCH_BYTES);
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
