/* heaptally_reset, which changes figures that other threads go on writing. */
#include "runtime/api/thread_state.h"
#include "runtime/tracker/accounts.h"
#include "runtime/tracker/peak.h"
#include "runtime/tracker/threads.h"

#include <errno.h>

/* A figure may rise between the load and the store, and its own raise be overwritten. */
static void lower_to(int64_t *maximum, const int64_t *figure)
{
    EXCHANGE(*maximum, LOAD(*figure));
    shared_raise(maximum, LOAD(*figure));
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

/* Under threads.lock, which keeps threads from being folded and resets from overlapping. Returns
 * false, with nothing changed, if the profile has no room for the baselines. */
static bool reset_all(struct tracker *tracker)
{
    uint32_t end = table_end(&tracker->accounts);
    if (end > 1 && !table_reach(&tracker->store, &tracker->baselines, end - 1))
        return false;
    if (!shapes_reset(tracker))
        return false;
    SET_BITS(tracker->process->flags, FORMAT_WAS_RESET);
    for (uint32_t id = 1; id < table_end(&tracker->threads.records); id++)
        reset_thread(tracker, id);
    for (uint32_t id = 1; id < end; id++) {
        if (LOAD_ACQUIRE(tracker_account(tracker, id)->thread))
            accounts_reset(tracker, id);
    }
    for (uint32_t id = 1; id < table_end(&tracker->totals); id++) {
        struct format_total *total = TABLE_AT(tracker->totals, struct format_total, id);
        lower_to(&total->max_bytes, &total->live_bytes);
    }
    int64_t live_bytes = threads_sum_all(tracker).live_bytes;
    STORE(tracker->process->peak_bytes, live_bytes > 0 ? live_bytes : 0);
    FETCH_ADD(tracker->process->peak_number, 1);
    STORE(tracker->highest_read_bytes, 0);
    return true;
}

int api_reset(void)
{
    struct thread *thread = api_enter();
    if (!thread)
        return api_why_not_entered();
    struct lock *lock = &thread->tracker->threads.lock;
    int result = -EBUSY;
    if (lock_acquire(lock)) {
        result = reset_all(thread->tracker) ? 0 : -ENOMEM;
        lock_release(lock);
        peak_replan(thread);
    }
    tracker_leave();
    return result;
}
