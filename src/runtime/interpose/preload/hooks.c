#include "runtime/interpose/preload/hooks.h"

#include "runtime/tracker/fast.h"

enum tracker_path hooks_path;

void hooks_count_allocation(void *block, size_t bytes, const struct caller *caller)
{
    if (!fast_try_allocation(block, bytes, caller))
        tracker_allocated(block, bytes, caller, KNOWN_IS_STALE);
}

void hooks_count_free(void *block)
{
    if (block && !fast_try_free(block))
        tracker_freeing(block);
}
