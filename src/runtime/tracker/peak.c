#include "runtime/tracker/peak.h"

#include "runtime/tracker/growth_warning.h"
#include "runtime/tracker/scan_request.h"
#include "runtime/tracker/upkeep.h"

enum {
    EAGER_EVENTS = 4096,
    /* A thread counts as alone once it has published this often with no other thread in between. */
    PUBLISHES_WHEN_ALONE = 4,
};

void peak_init_thread(struct thread *thread)
{
    thread->freed_for_others = thread->published_balance = 0;
    thread->balance_floor = thread->balance_ceiling = thread->batch_end = 0;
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

static bool is_alone(struct thread *thread)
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

/* Adds the change of the thread's balance to the process's live bytes. Returns how far the process
 * is below its peak. */
static int64_t publish(struct thread *thread, int64_t balance)
{
    struct format_process *process = thread->tracker->process;
    int64_t change = balance - thread->published_balance;
    thread->published_balance = balance;
    int64_t live_bytes = shared_fetch_add(&thread->tracker->published_live_bytes, change) + change;
    return peak_raise_process(process, live_bytes) ? 0 : LOAD(process->peak_bytes) - live_bytes;
}

static void publish_and_plan(struct thread *thread, int64_t balance)
{
    int64_t below_peak = publish(thread, balance);
    int64_t batch = thread->eager_events_left ? 0 : FORMAT_PEAK_BATCH_BYTES;
    thread->eager_events_left -= thread->eager_events_left > 0;
    thread->balance_floor = balance - batch;
    thread->batch_end = balance + batch;
    thread->balance_ceiling = balance + (is_alone(thread) ? least(batch, below_peak) : batch);
    upkeep_if_due(thread->tracker);
    history_note_total(thread->tracker);
}

/* Whether the thread's kept bytes are the process's live bytes, and its ceiling is every peak. */
static bool holds_every_peak(const struct thread *thread)
{
    int64_t ceiling = this_thread.kept_ceiling;
    return is_single_threaded() && LOAD(thread->tracker->threads.records.count) == 2 &&
           ceiling == thread->recent_peak_bytes && ceiling == thread->record->peak_bytes &&
           ceiling == thread->tracker->process->peak_bytes;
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
    if (balance < thread->balance_floor || balance > thread->balance_ceiling)
        publish_and_plan(thread, balance);
    if (caller)
        scan_request_if_due(thread->tracker);

    /* While others free this thread's blocks, an exact peak would have to read their cache line on
     * every event. So the peak is then followed in batches. */
    thread->has_remote_frees =
        remote_freed_bytes != thread->seen_remote_freed_bytes && !thread->eager_events_left;
    thread->seen_remote_freed_bytes = remote_freed_bytes;
    int64_t leeway = thread->has_remote_frees ? FORMAT_PEAK_BATCH_BYTES : 0;
    int64_t own_ceiling =
        least(LOAD(thread->recent_peak_bytes) + leeway, thread->next_warning_bytes - 1);
    this_thread.kept_floor = thread->balance_floor + thread->freed_for_others;
    this_thread.kept_ceiling =
        least(thread->balance_ceiling + thread->freed_for_others, own_ceiling + remote_freed_bytes);
    thread->leading_bytes = thread->balance_ceiling - thread->balance_floor;
    this_thread.rise_limit = INT64_MIN;
    if (!thread->has_remote_frees && thread->batch_end != thread->published_balance)
        this_thread.rise_limit = least(thread->batch_end + thread->freed_for_others,
                                       thread->next_warning_bytes - 1 + remote_freed_bytes);
    this_thread.lone_rise_limit = holds_every_peak(thread) ? this_thread.rise_limit : INT64_MIN;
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
