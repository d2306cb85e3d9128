#include "runtime/api/usage.h"

#include "runtime/api/scratch.h"
#include "runtime/api/thread_state.h"
#include "runtime/tracker/history.h"
#include "runtime/tracker/peak.h"
#include "runtime/tracker/threads.h"
#include "shared/base/sized.h"

#include <errno.h>

static int64_t greater(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

void figures_add(struct figures *sum, struct figures part)
{
    sum->live_bytes += part.live_bytes;
    sum->live_blocks += part.live_blocks;
    sum->peak_bytes = greater(sum->peak_bytes, part.peak_bytes);
    sum->allocated_bytes += part.allocated_bytes;
    sum->allocated_blocks += part.allocated_blocks;
}

struct figures figures_of_thread(const struct format_thread *record)
{
    struct thread_sums sums = threads_sums_of(record);
    return (struct figures){
        .live_bytes = sums.live_bytes,
        .live_blocks = sums.live_blocks,
        .peak_bytes = LOAD(record->peak_bytes),
        .allocated_bytes = sums.allocated_bytes - LOAD(record->reset_allocated_bytes),
        .allocated_blocks = sums.allocated_blocks - LOAD(record->reset_allocated_blocks),
    };
}

struct figures figures_of_account(const struct format_sums *sums)
{
    return (struct figures){LOAD(sums->live_bytes), LOAD(sums->live_blocks), LOAD(sums->max_bytes),
                            LOAD(sums->allocated_bytes), LOAD(sums->allocated_blocks)};
}

static uint64_t whole_blocks(int64_t fixed_point)
{
    return (uint64_t)(greater(fixed_point, 0) + FORMAT_ONE_BLOCK / 2) / FORMAT_ONE_BLOCK;
}

heaptally_usage usage_from(struct figures figures)
{
    int64_t live_bytes = greater(figures.live_bytes, 0);
    return (heaptally_usage){.live_bytes = (uint64_t)live_bytes,
                             .live_blocks = whole_blocks(figures.live_blocks),
                             .peak_bytes = (uint64_t)greater(figures.peak_bytes, live_bytes),
                             .allocated_bytes = (uint64_t)greater(figures.allocated_bytes, 0),
                             .allocated_blocks = whole_blocks(figures.allocated_blocks)};
}

int usage_return(int result, heaptally_usage *usage, struct figures figures)
{
    heaptally_usage ours = usage_from(figures);
    return sized_return(result, usage, &ours, sizeof ours);
}

/* Threads report to the peak in batches, so a reader may see more than the recorded peak. What it
 * was once told is kept, so that the peak never falls. */
static struct figures figures_of_process(struct tracker *tracker)
{
    struct figures all = {.peak_bytes = LOAD(tracker->process->peak_bytes)};
    for (uint32_t id = 1; id < table_end(&tracker->threads.records); id++) {
        const struct format_thread *record = tracker_thread(tracker, id);
        if (LOAD_ACQUIRE(record->state) != FORMAT_THREAD_UNUSED)
            figures_add(&all, figures_of_thread(record));
    }
    shared_raise(&tracker->highest_read_bytes, all.live_bytes);
    all.peak_bytes = greater(all.peak_bytes, LOAD(tracker->highest_read_bytes));
    return all;
}

int api_process_usage(heaptally_usage *usage)
{
    struct tracker *tracker = api_tracker();
    if (!tracker)
        return usage_return(-ENODATA, usage, (struct figures){0});
    return usage_return(0, usage, figures_of_process(tracker));
}

/* Of several with one TID, the running one. NULL if there is none. */
static const struct thread *find_thread(const struct tracker *tracker, pid_t tid)
{
    const struct thread *found = NULL;
    for (uint32_t id = 1; id < table_end(&tracker->threads.records); id++) {
        const struct format_thread *record = tracker_thread(tracker, id);
        uint32_t state = LOAD_ACQUIRE(record->state);
        if (state == FORMAT_THREAD_UNUSED || LOAD(record->tid) != (uint32_t)tid)
            continue;
        found = threads_state(tracker, id);
        if (state == FORMAT_THREAD_RUNNING)
            break;
    }
    return found;
}

int api_thread_usage(pid_t tid, heaptally_usage *usage)
{
    const struct tracker *tracker = api_tracker();
    struct figures figures = {0};
    if (!tracker || tid < 0)
        return usage_return(tracker ? -EINVAL : -ENODATA, usage, figures);
    const struct thread *thread = tid ? find_thread(tracker, tid) : this_thread.thread;
    if (!thread || thread->tracker != tracker) {
        bool exists = !tid || SYS_CALL(tgkill, tracker->pid, tid, 0) != -ESRCH;
        return usage_return(exists ? 0 : -ESRCH, usage, figures);
    }
    figures = figures_of_thread(thread->record);
    figures.peak_bytes = LOAD(thread->recent_peak_bytes);
    return usage_return(0, usage, figures);
}

void api_thread_reset_peak(void)
{
    struct thread *thread = tracker_enter();
    if (!thread)
        return;
    STORE(thread->recent_peak_bytes, threads_sums_of(thread->record).live_bytes);
    peak_settle(thread, NULL);
    tracker_leave();
}

int api_process_footprint(heaptally_footprint *footprint)
{
    struct tracker *tracker = api_tracker();
    heaptally_footprint ours = {0};
    if (tracker) {
        ours.counted_bytes = usage_from(figures_of_process(tracker)).live_bytes;
        ours.own_bytes = history_measure_own_bytes(tracker) + scratch_bytes();
        ours.resident_bytes = (uint64_t)history_resident_bytes();
    }
    return sized_return(tracker ? 0 : -ENODATA, footprint, &ours, sizeof ours);
}
