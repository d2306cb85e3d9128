/* The fast versions need no frame of their own. They hand every unusual event on by a tail call, so
 * that CALLER still sees the host. */
#include "runtime/interpose/preload/paths.h"

#include "runtime/interpose/preload/next.h"
#include "runtime/tracker/fast.h"

static OUT_OF_LINE void *malloc_in_general(size_t bytes)
{
    RETURN_ALLOCATION(next.allocator_reenters, bytes, next.malloc(bytes), CALLER());
}

static OUT_OF_LINE void free_in_general(void *block)
{
    PASS_FREE_ON(next.allocator_reenters, block, next.free(block));
}

static OUT_OF_LINE void *malloc_when_due(size_t bytes)
{
    sampler_undo_skip(bytes);
    return malloc_in_general(bytes);
}

static void *malloc_when_sampling(size_t bytes)
{
    return LIKELY(sampler_skips(bytes)) ? next.malloc(bytes) : malloc_when_due(bytes);
}

static void free_when_sampling(void *block)
{
    if (UNLIKELY(sparse_may_hold((uintptr_t)block)))
        free_in_general(block);
    else
        next.free(block);
}

static OUT_OF_LINE void *count_unusual_block(void *block, size_t bytes)
{
    sampler_undo_skip(bytes);
    return wrapper_allocated(block, bytes, CALLER());
}

static OUT_OF_LINE void *settle_and_return(void *block)
{
    tracker_settle(&CALLER());
    return block;
}

static void *malloc_when_counting(size_t bytes)
{
    if (UNLIKELY(!sampler_skips(bytes)))
        return malloc_when_due(bytes);
    void *block = next.malloc(bytes);
    switch (LIKELY(block) ? fast_allocate((uintptr_t)block, bytes, FAST_NEAR) : FAST_REFUSED) {
    case FAST_REFUSED:
        return count_unusual_block(block, bytes);
    case FAST_UNSETTLED:
        return settle_and_return(block);
    default:
        return block;
    }
}

static OUT_OF_LINE void free_unusual_block(void *block)
{
    hooks_count_free(block);
    next.free(block);
}

static OUT_OF_LINE void settle_and_free(void *block)
{
    tracker_settle(NULL);
    next.free(block);
}

static void free_when_counting(void *block)
{
    enum fast_result result = fast_free((uintptr_t)block, FAST_NEAR);
    if (result == FAST_REFUSED)
        free_unusual_block(block);
    else if (result == FAST_UNSETTLED)
        settle_and_free(block);
    else
        next.free(block);
}

struct path_functions paths_functions(enum tracker_path path)
{
    if (path == TRACKER_COUNT)
        return (struct path_functions){malloc_when_counting, free_when_counting};
    if (path == TRACKER_SAMPLE)
        return (struct path_functions){malloc_when_sampling, free_when_sampling};
    return (struct path_functions){malloc_in_general, free_in_general};
}
