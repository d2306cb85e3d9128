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
    thread->balance_floor = thread->balance_ceiling = 0;
    thread->recent_peak_bytes = thread->seen_remote_freed_bytes = 0;
    thread->rise_limit = INT64_MIN;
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

static void publish_and_plan(struct thread *thread, int64_t balance)
{
    int64_t below_peak = peak_publish(thread, balance);
    int64_t batch = thread->eager_events_left ? 0 : FORMAT_PEAK_BATCH_BYTES;
    thread->eager_events_left -= thread->eager_events_left > 0;
    thread->balance_floor = balance - batch;
    thread->batch_end = balance + batch;
    thread->balance_ceiling = balance + (is_alone(thread) ? least(batch, below_peak) : batch);
    upkeep_if_due(thread->tracker);
    history_note_total(thread->tracker);
}

void peak_settle(struct thread *thread, const struct caller *caller)
{
    struct format_thread *record = thread->record;
    int64_t kept_bytes = LOAD(record->kept_bytes);
    int64_t remote_freed_bytes = LOAD(record->remote_freed_bytes);
    int64_t live_bytes = kept_bytes - remote_freed_bytes;
    peak_raise_own(thread, live_bytes);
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
    thread->rise_limit = INT64_MIN;
    if (!thread->has_remote_frees && !thread->eager_events_left)
        thread->rise_limit = least(thread->batch_end + thread->freed_for_others,
                                   thread->next_warning_bytes - 1 + remote_freed_bytes);
}

void peak_replan(struct thread *thread)
{
    thread->balance_ceiling = INT64_MIN;
    peak_settle(thread, NULL);
}

void peak_flush(struct thread *thread)
{
    peak_publish(thread, LOAD(thread->record->kept_bytes) - thread->freed_for_others);
}
