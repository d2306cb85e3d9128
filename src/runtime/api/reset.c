/* heaptally_reset, which changes figures that other threads go on writing. */
#include "runtime/api/thread_state.h"
#include "runtime/tracker/accounts.h"
#include "runtime/tracker/peak.h"
#include "runtime/tracker/threads.h"

#include <errno.h>
#include <time.h>

enum { BATCH_ACCOUNTS = 64, COUNTS_OF_ACCOUNT = 3, MOST_TRIES = 8, SETTLING_NS = 5000 };

/* A figure may rise between the load and the store, and its own raise be overwritten. */
static void lower_to(int64_t *maximum, const int64_t *figure)
{
    EXCHANGE(*maximum, LOAD(*figure));
    shared_raise(maximum, LOAD(*figure));
}

static void wait_for_stores_in_flight(void)
{
    uint64_t end_ns = sys_clock_ns(CLOCK_MONOTONIC) + SETTLING_NS;
    while (!is_single_threaded() && sys_clock_ns(CLOCK_MONOTONIC) < end_ns) {
    }
}

/* An account's thread adds without a bus lock, so an add in flight can bring the old value back. A
 * count that is soon as high again is therefore cleared again. */
static void clear_counts(int64_t **counts, size_t count)
{
    for (int tries = 0; count && tries < MOST_TRIES; tries++) {
        int64_t old_values[BATCH_ACCOUNTS * COUNTS_OF_ACCOUNT];
        for (size_t i = 0; i < count; i++)
            old_values[i] = EXCHANGE(*counts[i], 0);
        wait_for_stores_in_flight();
        size_t doubtful = 0;
        for (size_t i = 0; i < count; i++) {
            if (old_values[i] && LOAD(*counts[i]) >= old_values[i])
                counts[doubtful++] = counts[i];
        }
        count = doubtful;
    }
}

static void clear_variances(struct format_variances *variances)
{
    double zero = 0;
    __atomic_store(&variances->allocated_bytes, &zero, __ATOMIC_RELAXED);
    __atomic_store(&variances->allocated_blocks, &zero, __ATOMIC_RELAXED);
    __atomic_store(&variances->temporary_blocks, &zero, __ATOMIC_RELAXED);
}

static void reset_accounts(struct tracker *tracker, uint32_t first, uint32_t end)
{
    int64_t *counts[BATCH_ACCOUNTS * COUNTS_OF_ACCOUNT];
    size_t count = 0;
    for (uint32_t id = first; id < end; id++) {
        if (!LOAD_ACQUIRE(tracker_account(tracker, id)->thread))
            continue;
        struct format_sums *sums = tracker_sums(tracker, id);
        EXCHANGE(sums->max_bytes, 0);
        shared_raise(&sums->max_bytes, accounts_read(tracker, id).live_bytes);
        counts[count++] = &sums->allocated_bytes;
        counts[count++] = &sums->allocated_blocks;
        counts[count++] = &sums->temporary_blocks;
        if (tracker->options.mode != HEAPTALLY_MODE_EXACT)
            clear_variances(TABLE_AT(tracker->variances, struct format_variances, id));
    }
    clear_counts(counts, count);
}

static void reset_thread(struct tracker *tracker, uint32_t id)
{
    struct format_thread *record = tracker_thread(tracker, id);
    struct profile_figures sums = figures_of_thread_ever(record);
    STORE(record->reset_allocated_bytes, sums.allocated_bytes);
    STORE(record->reset_allocated_blocks, sums.allocated_blocks);
    STORE(record->reset_temporary_blocks, sums.temporary_blocks);
    STORE(record->peak_bytes, sums.live_bytes);
    struct thread *thread = threads_state(tracker, id);
    if (thread)
        STORE(thread->recent_peak_bytes, sums.live_bytes);
}

/* Under threads.lock, which keeps threads from being folded and resets from overlapping. */
static void reset_all(struct tracker *tracker)
{
    SET_BITS(tracker->process->flags, FORMAT_WAS_RESET);
    for (uint32_t id = 1; id < table_end(&tracker->threads.records); id++)
        reset_thread(tracker, id);
    uint32_t end = table_end(&tracker->accounts);
    for (uint32_t first = 1; first < end; first += BATCH_ACCOUNTS)
        reset_accounts(tracker, first, end - first < BATCH_ACCOUNTS ? end : first + BATCH_ACCOUNTS);
    for (uint32_t id = 1; id < table_end(&tracker->totals); id++) {
        struct format_total *total = TABLE_AT(tracker->totals, struct format_total, id);
        lower_to(&total->max_bytes, &total->live_bytes);
    }
    int64_t live_bytes = threads_sum_all(tracker).live_bytes;
    STORE(tracker->process->peak_bytes, live_bytes > 0 ? live_bytes : 0);
    FETCH_ADD(tracker->process->peak_number, 1);
    STORE(tracker->highest_read_bytes, 0);
}

int api_reset(void)
{
    struct thread *thread = api_enter();
    if (!thread)
        return api_why_not_entered();
    struct lock *lock = &thread->tracker->threads.lock;
    bool is_locked = lock_acquire(lock);
    if (is_locked) {
        reset_all(thread->tracker);
        lock_release(lock);
        peak_replan(thread);
    }
    tracker_leave();
    return is_locked ? 0 : -EBUSY;
}
