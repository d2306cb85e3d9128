/* These functions need little or no frame. They hand an event on
 * by a tail call, so that CALLER still sees the host. */
#include "runtime/interpose/preload/paths.h"

#include "runtime/interpose/preload/next.h"
#include "runtime/tracker/fast.h"

static void *return_block(void *block, size_t bytes)
{
    (void)bytes;
    return block;
}

static OUT_OF_LINE void *malloc_in_general(size_t bytes)
{
    return tracker_record(next.malloc(bytes), bytes);
}

static OUT_OF_LINE void free_in_general(void *block)
{
    if (LIKELY(block && !this_thread.is_in_allocator))
        tracker_freeing(block);
    next.free(block);
}

static OUT_OF_LINE void *realloc_in_general(void *old, size_t bytes)
{
    if (!old)
        return tracker_record(next.realloc(NULL, bytes), bytes);
    RETURN_REALLOCATION(false, old, bytes, next.realloc(old, bytes), CALLER());
}

static OUT_OF_LINE void *record_when_due(void *block, size_t bytes)
{
    sampler_undo_skip(bytes);
    return tracker_record(block, bytes);
}

static void *record_when_sampling(void *block, size_t bytes)
{
    return LIKELY(sampler_skips(bytes)) ? block : record_when_due(block, bytes);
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

static OUT_OF_LINE void *realloc_when_due(void *old, size_t bytes)
{
    sampler_undo_skip(bytes);
    return realloc_in_general(old, bytes);
}

static void *realloc_when_sampling(void *old, size_t bytes)
{
    if (UNLIKELY(sparse_may_hold((uintptr_t)old)))
        return realloc_in_general(old, bytes);
    return LIKELY(sampler_skips(bytes)) ? next.realloc(old, bytes) : realloc_when_due(old, bytes);
}

static OUT_OF_LINE void *settle_fully_and_return(void *block)
{
    tracker_settle(&CALLER());
    return block;
}

static OUT_OF_LINE void *settle_and_return(void *block)
{
    struct thread *thread = tracker_enter_quickly();
    if (UNLIKELY(!thread))
        return block;
    bool has_risen = peak_try_rise(thread);
    tracker_leave();
    return LIKELY(has_risen) ? block : settle_fully_and_return(block);
}

static OUT_OF_LINE void *count_unusual_block(void *block, size_t bytes)
{
    enum fast_result result =
        block ? fast_allocate((uintptr_t)block, bytes, FAST_FAR) : FAST_REFUSED;
    if (result == FAST_REFUSED)
        return record_when_due(block, bytes);
    return result == FAST_UNSETTLED ? settle_and_return(block) : block;
}

static ALWAYS_INLINE void *record_when_counting(void *block, size_t bytes)
{
    if (UNLIKELY(!sampler_skips(bytes)))
        return record_when_due(block, bytes);
    switch (LIKELY(block) ? fast_allocate((uintptr_t)block, bytes, FAST_NEAR) : FAST_REFUSED) {
    case FAST_REFUSED:
        return count_unusual_block(block, bytes);
    case FAST_UNSETTLED:
        return settle_and_return(block);
    default:
        return block;
    }
}

static void *malloc_when_counting(size_t bytes)
{
    return record_when_counting(next.malloc(bytes), bytes);
}

static OUT_OF_LINE void free_unusual_block(void *block)
{
    if (block && !this_thread.is_in_allocator)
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

/* Ends a move that the fast path has begun, and that has failed or has freed the block. */
static OUT_OF_LINE void *end_unusual_move(void *old, size_t bytes, uint64_t entry)
{
    struct move move = {(uintptr_t)old, this_thread.thread->tracker, block_from_entry(entry), NULL};
    tracker_move_end(&move, NULL, bytes, &CALLER(), KNOWN_IS_STALE);
    return NULL;
}

static OUT_OF_LINE void *end_move_slowly(void *block, size_t bytes)
{
    sampler_undo_skip(bytes);
    hooks_count_allocation(block, bytes, &CALLER());
    this_thread.is_moving_block = false;
    return block;
}

static OUT_OF_LINE void *move_when_counting(void *old, size_t bytes)
{
    this_thread.is_moving_block = true;
    uint64_t entry = fast_remove_own((uintptr_t)old);
    if (UNLIKELY(!entry)) {
        this_thread.is_moving_block = false;
        return realloc_in_general(old, bytes);
    }
    void *block = next.realloc(old, bytes);
    if (UNLIKELY(!block))
        return end_unusual_move(old, bytes, entry);
    if (fast_count_removed((uintptr_t)old, entry) == FAST_UNSETTLED)
        tracker_settle(NULL);
    enum fast_result result = LIKELY(sampler_skips(bytes))
                                  ? fast_allocate((uintptr_t)block, bytes, FAST_NEAR)
                                  : FAST_REFUSED;
    if (UNLIKELY(result == FAST_REFUSED))
        return end_move_slowly(block, bytes);
    this_thread.is_moving_block = false;
    return UNLIKELY(result == FAST_UNSETTLED) ? settle_and_return(block) : block;
}

static void *realloc_when_counting(void *old, size_t bytes)
{
    if (old)
        return move_when_counting(old, bytes);
    return record_when_counting(next.realloc(NULL, bytes), bytes);
}

struct path_functions paths_functions(enum tracker_path path)
{
    const struct tracker *tracker = tracker_current();
    bool keeps_origin = !tracker || tracker->options.realloc == HEAPTALLY_REALLOC_ORIGIN;
    switch (path) {
    case TRACKER_OFF:
        return (struct path_functions){next.malloc, next.free, next.realloc, return_block};
    case TRACKER_COUNT:
        return (struct path_functions){malloc_when_counting, free_when_counting,
                                       keeps_origin ? realloc_in_general : realloc_when_counting,
                                       record_when_counting};
    case TRACKER_SAMPLE:
        return (struct path_functions){malloc_when_sampling, free_when_sampling,
                                       realloc_when_sampling, record_when_sampling};
    default:
        return (struct path_functions){malloc_in_general, free_in_general, realloc_in_general,
                                       tracker_record};
    }
}
