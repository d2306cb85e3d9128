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

static void *allocate_untracked(ALLOCATE_PARAMETERS)
{
    (void)bytes;
    return (*function)(first, second);
}

static OUT_OF_LINE void *allocate_in_general(ALLOCATE_PARAMETERS)
{
    return tracker_record((*function)(first, second), bytes);
}

/* This one returns a status, and so cannot end in a jump to a function that returns the block. */
static OUT_OF_LINE int posix_memalign_in_general(void **result, size_t alignment, size_t bytes)
{
    int status = next.posix_memalign(result, alignment, bytes);
    if (status == 0 && *result && !this_thread.is_in_allocator)
        tracker_allocated(*result, bytes, &CALLER(), KNOWN_IS_STALE);
    return status;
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

static OUT_OF_LINE void *allocate_when_due(ALLOCATE_PARAMETERS)
{
    sampler_undo_skip(bytes);
    return allocate_in_general(first, second, bytes, function);
}

static void *allocate_when_sampling(ALLOCATE_PARAMETERS)
{
    return LIKELY(sampler_skips(bytes)) ? (*function)(first, second)
                                        : allocate_when_due(first, second, bytes, function);
}

static int posix_memalign_when_sampling(void **result, size_t alignment, size_t bytes)
{
    return LIKELY(sampler_try_skip(bytes)) ? next.posix_memalign(result, alignment, bytes)
                                           : posix_memalign_in_general(result, alignment, bytes);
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

static void *allocate_when_counting(ALLOCATE_PARAMETERS)
{
    return record_when_counting((*function)(first, second), bytes);
}

static OUT_OF_LINE int end_unusual_memalign(void *block, size_t bytes, enum fast_result result)
{
    const struct caller caller = CALLER();
    if (result == FAST_UNSETTLED) {
        tracker_settle(&caller);
        return 0;
    }
    sampler_undo_skip(bytes);
    if (block && !this_thread.is_in_allocator)
        hooks_count_allocation(block, bytes, &caller);
    return 0;
}

static int posix_memalign_when_counting(void **place, size_t alignment, size_t bytes)
{
    int status = next.posix_memalign(place, alignment, bytes);
    if (UNLIKELY(status != 0))
        return status;
    void *block = *place;
    enum fast_result result = FAST_REFUSED;
    if (LIKELY(sampler_skips(bytes)) && LIKELY(block))
        result = fast_allocate((uintptr_t)block, bytes);
    return LIKELY(result == FAST_DONE) ? 0 : end_unusual_memalign(block, bytes, result);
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

/* For what fast_move_begin has refused, which is mostly a block of another thread. */
static OUT_OF_LINE void *move_for_another_thread(void *old, size_t bytes)
{
    struct move move;
    if (UNLIKELY(!fast_remote_move_begin((uintptr_t)old, &move))) {
        this_thread.is_moving_block = false;
        return realloc_in_general(old, bytes);
    }
    void *block = next.realloc(old, bytes);
    const struct caller caller = CALLER();
    if (LIKELY(block) && LIKELY(fast_count_remote_move(&move))) {
        hooks_count_allocation(block, bytes, &caller);
        if (UNLIKELY(peak_is_under_floor(this_thread.record)))
            tracker_settle(NULL);
        this_thread.is_moving_block = false;
    } else {
        tracker_move_end(&move, block, bytes, &caller, KNOWN_IS_STALE);
    }
    return block;
}

static OUT_OF_LINE void *move_when_counting(void *old, size_t bytes)
{
    this_thread.is_moving_block = true;
    struct block_place place;
    if (UNLIKELY(!fast_move_begin((uintptr_t)old, &place)))
        return move_for_another_thread(old, bytes);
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
        return (struct path_functions){next.malloc, allocate_untracked, next.posix_memalign,
                                       next.free,   next.realloc,       return_block};
    case TRACKER_COUNT:
        return (struct path_functions){malloc_when_counting,
                                       allocate_when_counting,
                                       posix_memalign_when_counting,
                                       free_when_counting,
                                       keeps_origin ? realloc_in_general : realloc_when_counting,
                                       record_when_counting};
    case TRACKER_SAMPLE:
        return (struct path_functions){malloc_when_sampling,         allocate_when_sampling,
                                       posix_memalign_when_sampling, free_when_sampling,
                                       realloc_when_sampling,        record_when_sampling};
    default:
        return (struct path_functions){malloc_in_general,         allocate_in_general,
                                       posix_memalign_in_general, free_when_exact,
                                       realloc_when_exact,        tracker_record};
    }
}
