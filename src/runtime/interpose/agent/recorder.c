#include "runtime/interpose/agent/recorder.h"

#include "runtime/tracker/fast.h"

void recorder_enter_and_allocate(void *block, size_t bytes, const struct caller *caller,
                                 enum known_address known)
{
    if (!attachment_enter())
        return;
    if (attachment->mode != HEAPTALLY_MODE_COUNT || !fast_try_allocation(block, bytes, caller))
        tracker_allocated(block, bytes, caller, known);
    attachment_leave();
}

void recorder_enter_and_free(void *block)
{
    if (!attachment_enter())
        return;
    if (attachment->mode != HEAPTALLY_MODE_COUNT || !fast_try_free(block))
        tracker_freeing(block);
    attachment_leave();
}
