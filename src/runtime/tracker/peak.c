#include "runtime/tracker/peak.h"

#include "runtime/tracker/growth_warning.h"
#include "runtime/tracker/scan_request.h"
#include "runtime/tracker/upkeep.h"

enum {
    EAGER_EVENTS = 4096,
    /* A thread counts as alone once it has published this often with no other thread in between. */
    PUBLISHES_WHEN_ALONE = 4,
    /* In a process with more threads, an eager event must cross such a step to be noticeable. */
    FEW_THREADS = 16,
    NOTICEABLE_STEP_BYTES = 4096,
};

void peak_init_thread(struct thread *thread)
{
    thread->freed_for_others = thread->published_balance = 0;
    thread->balance_floor = thread->balance_ceiling = 0;
    thread->recent_peak_bytes = thread->seen_remote_freed_bytes = 0;
    thread->has_remote_frees = false;
    uint64_t step = thread->tracker->options.warn_every;
    thread->next_warning_bytes = step ? (int64_t)step : INT64_MAX;
    thread->eager_events_left = EAGER_EVENTS;
    thread->publishes_in_a_row = PUBLISHES_WHEN_ALONE;
    this_thread.kept_floor = this_thread.kept_ceiling = 0;
}

static int64_t least(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static ALWAYS_INLINE bool is_alone(struct thread *thread)
{
    uint32_t *last_publisher = &thread->tracker->last_publisher;
    if (LOAD(*last_publisher) != thread->id) {
        STORE(*last_publisher, thread->id);
        thread->publishes_in_a_row = 0;
    } else if (thread->publishes_in_a_row < PUBLISHES_WHEN_ALONE) {
        thread->publishes_in_a_row++;
    }
    return thread->publishes_in_a_row == PUBLISHES_WHEN_ALONE;
}

/* Adds the change of the thread's balance to the process's live bytes, and returns those. */
static ALWAYS_INLINE int64_t publish(struct thread *thread, int64_t balance)
{
    int64_t change = balance - thread->published_balance;
    thread->published_balance = balance;
    int64_t live_bytes = shared_fetch_add(&thread->tracker->published_live_bytes, change) + change;
    peak_raise_process(thread->process, live_bytes);
    return live_bytes;
}

/* Returns whether the change is one that the history must notice. Short threads have nothing but
 * eager events, so most of those are spared the clock. */
static ALWAYS_INLINE bool publish_and_plan(struct thread *thread, int64_t balance)
{
    int64_t change = balance - thread->published_balance;
    int64_t live_bytes = publish(thread, balance);
    bool follows_peak = is_alone(thread);
    if (thread->eager_events_left && --thread->eager_events_left) {
        thread->balance_floor = thread->balance_ceiling = balance;
        return (uint64_t)(live_bytes ^ (live_bytes - change)) >= NOTICEABLE_STEP_BYTES ||
               LOAD(thread->tracker->threads.records.count) <= FEW_THREADS;
    }
    const int64_t batch = FORMAT_PEAK_BATCH_BYTES;
    int64_t below_peak = LOAD(thread->process->peak_bytes) - live_bytes;
    thread->balance_floor = balance - batch;
    thread->balance_ceiling = balance + (follows_peak ? least(batch, below_peak) : batch);
    return true;
}

/* Whether the thread's kept bytes are the process's live bytes, and its ceiling is every peak. */
static bool holds_every_peak(const struct thread *thread, int64_t ceiling)
{
    return ceiling == thread->process->peak_bytes && is_single_threaded() &&
           LOAD(thread->tracker->threads.records.count) == 2 &&
           ceiling == thread->recent_peak_bytes && ceiling == thread->record->peak_bytes;
}

/* Turns the plan into the limits of kept_bytes that the fast paths compare with. */
static ALWAYS_INLINE void set_limits(struct thread *thread, int64_t remote_freed_bytes)
{
    /* While others free this thread's blocks, an exact peak would have to read their cache line on
     * every event. So the peak is then followed in batches. */
    bool has_remote_frees = remote_freed_bytes != thread->seen_remote_freed_bytes;
    thread->has_remote_frees = has_remote_frees;
    int64_t floor = thread->balance_floor + thread->freed_for_others;
    int64_t leading_bytes = thread->balance_ceiling - thread->balance_floor;
    int64_t last_quiet = thread->next_warning_bytes - 1;
    int64_t own_peak =
        LOAD(thread->recent_peak_bytes) + (has_remote_frees ? FORMAT_PEAK_BATCH_BYTES : 0);
    int64_t ceiling =
        least(floor + leading_bytes, least(own_peak, last_quiet) + remote_freed_bytes);
    int64_t batch_end = floor + 2 * (int64_t)FORMAT_PEAK_BATCH_BYTES;
    int64_t rise_limit =
        has_remote_frees ? INT64_MIN
                         : least(batch_end - remote_freed_bytes, last_quiet) + remote_freed_bytes;
    thread->leading_bytes = leading_bytes;
    this_thread.kept_floor = floor;
    this_thread.kept_ceiling = ceiling;
    this_thread.rise_limit = rise_limit;
    this_thread.lone_rise_limit =
        UNLIKELY(holds_every_peak(thread, ceiling)) ? rise_limit : INT64_MIN;
}

static ALWAYS_INLINE void set_eager_limits(struct thread *thread, int64_t kept_bytes)
{
    thread->has_remote_frees = false;
    this_thread.kept_floor = this_thread.kept_ceiling = kept_bytes;
    this_thread.rise_limit = this_thread.lone_rise_limit = INT64_MIN;
}

static __attribute__((noinline)) void notice(struct tracker *tracker)
{
    upkeep_if_due(tracker);
    history_note_total(tracker);
}

void peak_settle(struct thread *thread, const struct caller *caller)
{
    struct format_thread *record = thread->record;
    int64_t kept_bytes = LOAD(record->kept_bytes);
    int64_t remote_freed_bytes = LOAD(record->remote_freed_bytes);
    int64_t live_bytes = kept_bytes - remote_freed_bytes;
    peak_raise_own(thread, record, live_bytes);
    if (UNLIKELY(live_bytes >= thread->next_warning_bytes) && caller)
        growth_warning_log(thread, live_bytes, caller);

    int64_t balance = kept_bytes - thread->freed_for_others;
    bool is_noticeable = (balance < thread->balance_floor || balance > thread->balance_ceiling) &&
                         publish_and_plan(thread, balance);
    if (thread->eager_events_left)
        set_eager_limits(thread, kept_bytes);
    else
        set_limits(thread, remote_freed_bytes);
    thread->seen_remote_freed_bytes = remote_freed_bytes;
    if (is_noticeable)
        notice(thread->tracker);
    if (caller)
        scan_request_if_due(thread->tracker);
}

void peak_replan(struct thread *thread)
{
    thread->balance_ceiling = INT64_MIN;
    peak_settle(thread, NULL);
}

void peak_flush(struct thread *thread)
{
    publish(thread, LOAD(thread->record->kept_bytes) - thread->freed_for_others);
    /* The floor no longer tells what has been published. */
    if (thread == this_thread.thread) {
        thread->balance_ceiling = INT64_MIN;
        this_thread.rise_limit = this_thread.lone_rise_limit = INT64_MIN;
    }
}
