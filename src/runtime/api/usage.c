#include "runtime/api/usage.h"

#include "runtime/api/scratch.h"
#include "runtime/api/thread_state.h"
#include "runtime/tracker/peak.h"
#include "runtime/tracker/resident.h"
#include "runtime/tracker/threads.h"
#include "shared/base/sized.h"

#include <errno.h>

static int64_t greater(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

static uint64_t whole_blocks(int64_t fixed_point)
{
    return (uint64_t)(greater(fixed_point, 0) + FORMAT_ONE_BLOCK / 2) / FORMAT_ONE_BLOCK;
}

heaptally_usage usage_from(struct profile_figures figures)
{
    int64_t live_bytes = greater(figures.live_bytes, 0);
    return (heaptally_usage){.live_bytes = (uint64_t)live_bytes,
                             .live_blocks = whole_blocks(figures.live_blocks),
                             .peak_bytes = (uint64_t)greater(figures.max_bytes, live_bytes),
                             .allocated_bytes = (uint64_t)greater(figures.allocated_bytes, 0),
                             .allocated_blocks = whole_blocks(figures.allocated_blocks)};
}

int usage_return(int result, heaptally_usage *usage, struct profile_figures figures)
{
    heaptally_usage ours = usage_from(figures);
    return sized_return(result, usage, &ours, sizeof ours);
}

/* Threads report to the peak in batches, so a reader may see more than the recorded peak. The
 * highest figure that was read is kept, so that the peak never falls. */
static struct profile_figures figures_of_process(struct tracker *tracker)
{
    struct profile_figures all = {.max_bytes = LOAD(tracker->process->peak_bytes)};
    for (uint32_t id = 1; id < table_end(&tracker->threads.records); id++) {
        const struct format_thread *record = tracker_thread(tracker, id);
        if (LOAD_ACQUIRE(record->state) == FORMAT_THREAD_UNUSED)
            continue;
        struct profile_figures one = figures_of_thread(record);
        profile_add_figures(&all, &one);
    }
    shared_raise(&tracker->highest_read_bytes, all.live_bytes);
    all.max_bytes = greater(all.max_bytes, LOAD(tracker->highest_read_bytes));
    return all;
}

int api_process_usage(heaptally_usage *usage)
{
    struct tracker *tracker = api_tracker();
    if (!tracker)
        return usage_return(-ENODATA, usage, (struct profile_figures){0});
    return usage_return(0, usage, figures_of_process(tracker));
}

/* Returns NULL if no thread has the TID. Where several have had it, prefers the running one. */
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
    struct profile_figures figures = {0};
    if (!tracker || tid < 0)
        return usage_return(tracker ? -EINVAL : -ENODATA, usage, figures);
    const struct thread *thread = tid ? find_thread(tracker, tid) : this_thread.thread;
    if (!thread || thread->tracker != tracker) {
        bool exists = !tid || SYS_CALL(tgkill, tracker->pid, tid, 0) != -ESRCH;
        return usage_return(exists ? 0 : -ESRCH, usage, figures);
    }
    figures = figures_of_thread(thread->record);
    figures.max_bytes = LOAD(thread->recent_peak_bytes);
    return usage_return(0, usage, figures);
}

void api_thread_reset_peak(void)
{
    struct thread *thread = tracker_enter();
    if (!thread)
        return;
    STORE(thread->recent_peak_bytes, figures_of_thread_ever(thread->record).live_bytes);
    peak_settle(thread, NULL);
    tracker_leave();
}

int api_process_footprint(heaptally_footprint *footprint)
{
    struct tracker *tracker = api_tracker();
    heaptally_footprint ours = {0};
    if (tracker) {
        ours.counted_bytes = usage_from(figures_of_process(tracker)).live_bytes;
        ours.own_bytes = resident_measure_own_bytes(tracker) + scratch_bytes();
        ours.resident_bytes = (uint64_t)resident_current_bytes();
    }
    return sized_return(tracker ? 0 : -ENODATA, footprint, &ours, sizeof ours);
}
