/* These functions need little or no frame. They hand an event on
 * by a tail call, so that CALLER still sees the host. */
#include "runtime/interpose/preload/paths.h"

#include "runtime/interpose/preload/next.h"
#include "runtime/tracker/exact.h"

static void *return_block(void *block, size_t bytes)
{
    (void)bytes;
    return block;
}

static OUT_OF_LINE void *malloc_in_general(size_t bytes)
{
    return tracker_record(next.malloc(bytes), bytes);
}

/* If the product overflows, the call fails, and it does not matter what was counted down. */
static OUT_OF_LINE void *calloc_in_general(size_t count, size_t each_bytes)
{
    return tracker_record(next.calloc(count, each_bytes), count * each_bytes);
}

static OUT_OF_LINE void record_and_free(void *block)
{
    tracker_freeing(block);
    next.free(block);
}

static ALWAYS_INLINE void free_in_general(void *block)
{
    if (block && !this_thread.is_in_allocator)
        record_and_free(block);
    else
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

static OUT_OF_LINE void *calloc_when_due(size_t count, size_t each_bytes)
{
    sampler_undo_skip(count * each_bytes);
    return calloc_in_general(count, each_bytes);
}

static void *calloc_when_sampling(size_t count, size_t each_bytes)
{
    return LIKELY(sampler_skips(count * each_bytes)) ? next.calloc(count, each_bytes)
                                                     : calloc_when_due(count, each_bytes);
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

static OUT_OF_LINE void *settle_and_return(void *block)
{
    tracker_settle(&CALLER());
    return block;
}

static OUT_OF_LINE void *count_unusual_block(void *block, size_t bytes)
{
    enum fast_result result = block ? fast_allocate_crowded((uintptr_t)block, bytes) : FAST_REFUSED;
    if (result == FAST_REFUSED)
        return record_when_due(block, bytes);
    return result == FAST_UNSETTLED ? settle_and_return(block) : block;
}

static ALWAYS_INLINE void *record_when_counting(void *block, size_t bytes)
{
    if (UNLIKELY(!sampler_skips(bytes)))
        return record_when_due(block, bytes);
    switch (LIKELY(block) ? fast_allocate((uintptr_t)block, bytes) : FAST_REFUSED) {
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

static void *calloc_when_counting(size_t count, size_t each_bytes)
{
    return record_when_counting(next.calloc(count, each_bytes), count * each_bytes);
}

static OUT_OF_LINE void settle_and_free(void *block)
{
    tracker_settle(NULL);
    next.free(block);
}

static ALWAYS_INLINE void end_counted_free(void *block, enum fast_result result)
{
    if (UNLIKELY(result == FAST_REFUSED))
        free_in_general(block);
    else if (UNLIKELY(result == FAST_UNSETTLED))
        settle_and_free(block);
    else
        next.free(block);
}

static OUT_OF_LINE void free_for_another_thread(void *block, uint64_t offset, uint64_t *slot,
                                                uint64_t word)
{
    end_counted_free(block, fast_free_remote(&(struct block_place){offset, slot, word, 0}));
}

/* This is fast_free, with the part that needs a stack frame kept apart. */
static void free_when_counting(void *block)
{
    struct block_place place;
    if (UNLIKELY(!blocks_locate_quickly((uintptr_t)block, &place)))
        free_in_general(block);
    else if (LIKELY(fast_is_own(&place)))
        end_counted_free(block, fast_free_own((uintptr_t)block, &place));
    else
        free_for_another_thread(block, place.offset & BLOCK_ENTRY_OFFSET_MASK, place.slot,
                                place.word);
}

/* Ends a move that the fast path has begun, and that it cannot end. */
static OUT_OF_LINE void *end_unusual_move(void *old, uint64_t entry, void *block, size_t bytes)
{
    const struct caller caller = CALLER();
    sampler_undo_skip(bytes);
    if (!block) {
        struct move move = {(uintptr_t)old, this_thread.thread->tracker, block_from_entry(entry),
                            NULL};
        tracker_move_end(&move, NULL, bytes, &caller, KNOWN_IS_STALE);
        return NULL;
    }
    if (fast_count_removed((uintptr_t)old, entry) == FAST_UNSETTLED)
        tracker_settle(NULL);
    hooks_count_allocation(block, bytes, &caller);
    this_thread.is_moving_block = false;
    return block;
}

static OUT_OF_LINE void *move_when_counting(void *old, size_t bytes)
{
    this_thread.is_moving_block = true;
    struct block_place place;
    if (UNLIKELY(!fast_move_begin((uintptr_t)old, &place))) {
        this_thread.is_moving_block = false;
        return realloc_in_general(old, bytes);
    }
    void *block = next.realloc(old, bytes);
    enum fast_result result = FAST_REFUSED;
    if (LIKELY(sampler_skips(bytes)) && LIKELY(block))
        result = fast_move_end((uintptr_t)old, place.slot, place.word, (uintptr_t)block, bytes);
    if (UNLIKELY(result == FAST_REFUSED))
        return end_unusual_move(old, place.word, block, bytes);
    this_thread.is_moving_block = false;
    return UNLIKELY(result == FAST_UNSETTLED) ? settle_and_return(block) : block;
}

/* Apart from the move, so that each has only the stack frame that it needs. */
static OUT_OF_LINE void *realloc_null_when_counting(size_t bytes)
{
    return record_when_counting(next.realloc(NULL, bytes), bytes);
}

static void *realloc_when_counting(void *old, size_t bytes)
{
    return old ? move_when_counting(old, bytes) : realloc_null_when_counting(bytes);
}

/* Most allocators are about to touch this, and the wait for it then overlaps that for the
 * tables. */
static ALWAYS_INLINE void prefetch_header(void *block)
{
    __builtin_prefetch((void *)((uintptr_t)block - sizeof block), 1);
}

static void free_when_exact(void *block)
{
    prefetch_header(block);
    if (LIKELY(exact_try_free(block)))
        next.free(block);
    else
        free_in_general(block);
}

static OUT_OF_LINE void *move_when_exact(void *old, size_t bytes)
{
    prefetch_header(old);
    struct move move;
    if (UNLIKELY(!exact_try_move_begin(old, &move)))
        return realloc_in_general(old, bytes);
    void *block = next.realloc(old, bytes);
    const struct caller caller = CALLER();
    if (UNLIKELY(!exact_try_move_end(&move, block, bytes, &caller, KNOWN_IS_STALE)))
        tracker_move_end(&(struct move){move.address, move.tracker, BLOCK_COPY(move.block), NULL},
                         block, bytes, &caller, KNOWN_IS_STALE);
    return block;
}

static void *realloc_when_exact(void *old, size_t bytes)
{
    return old ? move_when_exact(old, bytes) : tracker_record(next.realloc(NULL, bytes), bytes);
}

struct path_functions paths_functions(enum tracker_path path)
{
    const struct tracker *tracker = tracker_current();
    bool keeps_origin = !tracker || tracker->options.realloc == HEAPTALLY_REALLOC_ORIGIN;
    switch (path) {
    case TRACKER_OFF:
        return (struct path_functions){next.malloc, next.calloc, next.free, next.realloc,
                                       return_block};
    case TRACKER_COUNT:
        return (struct path_functions){
            malloc_when_counting, calloc_when_counting, free_when_counting,
            keeps_origin ? realloc_in_general : realloc_when_counting, record_when_counting};
    case TRACKER_SAMPLE:
        return (struct path_functions){malloc_when_sampling, calloc_when_sampling,
                                       free_when_sampling, realloc_when_sampling,
                                       record_when_sampling};
    default:
        return (struct path_functions){malloc_in_general, calloc_in_general, free_when_exact,
                                       realloc_when_exact, tracker_record};
    }
}
