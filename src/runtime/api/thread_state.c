#include "runtime/api/thread_state.h"

#include "runtime/tracker/sampler.h"
#include "runtime/tracker/start.h"

#include <errno.h>

struct tracker *api_tracker(void)
{
    struct tracker *tracker = tracker_current();
    return tracker ? tracker : tracker_start_in_child();
}

static bool prepare_state(struct thread *thread)
{
    if (!thread->api_state)
        thread->api_state = arena_allocate(&thread->tracker->lasting, sizeof *thread->api_state);
    if (thread->api_state)
        *thread->api_state = (struct api_thread){0};
    else
        store_note_gap(&thread->tracker->store, FORMAT_GAP_MEMORY, ENOMEM);
    return thread->api_state_is_own = thread->api_state != NULL;
}

struct thread *api_enter(void)
{
    struct thread *thread = tracker_enter();
    if (!thread || LIKELY(thread->api_state_is_own) || prepare_state(thread))
        return thread;
    tracker_leave();
    return NULL;
}

int api_why_not_entered(void)
{
    if (!tracker_current())
        return -ENODATA;
    return this_thread.is_busy || this_thread.untracked ? -EBUSY : -ENOMEM;
}

void api_expect_unknown_frees(struct tracker *tracker)
{
    if (!(LOAD(tracker->process->flags) & FORMAT_EXPECTS_UNKNOWN_FREES))
        SET_BITS(tracker->process->flags, FORMAT_EXPECTS_UNKNOWN_FREES);
}

/* A thread that the tracker does not know yet has no countdown, and is not registered for this. */
static void change_untracked(int change)
{
    struct tracker *tracker = tracker_current();
    struct thread *thread = this_thread.thread;
    this_thread.untracked += change;
    if (tracker)
        api_expect_unknown_frees(tracker);
    if (thread && thread->tracker == tracker && tracker_enter()) {
        sampler_rearm(thread);
        tracker_leave();
    }
}

void api_untracked_begin(void)
{
    if (this_thread.untracked < INT16_MAX)
        change_untracked(+1);
}

void api_untracked_end(void)
{
    if (this_thread.untracked)
        change_untracked(-1);
}
