/* The malloc family.
 *
 * malloc and free jump to a version for the current path. Those versions need no frame of their
 * own: whatever is not usual they hand on by a tail call, so that CALLER still sees the host. */
#include "runtime/interpose/common/hooks.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#define OUT_OF_LINE __attribute__((noinline))

static OUT_OF_LINE void *malloc_in_general(size_t bytes)
{
    RETURN_ALLOCATION(hooks.allocator_reenters, bytes, hooks.next.malloc(bytes));
}

static OUT_OF_LINE void free_in_general(void *block)
{
    PASS_FREE_ON(hooks.allocator_reenters, block, hooks.next.free(block));
}

static OUT_OF_LINE void *malloc_when_due(size_t bytes)
{
    sampler_undo_skip(bytes);
    return malloc_in_general(bytes);
}

static void *malloc_when_sampling(size_t bytes)
{
    return LIKELY(sampler_skips(bytes)) ? hooks.next.malloc(bytes) : malloc_when_due(bytes);
}

static void free_when_sampling(void *block)
{
    if (UNLIKELY(sparse_may_hold((uintptr_t)block)))
        free_in_general(block);
    else
        hooks.next.free(block);
}

static OUT_OF_LINE void *count_unusual_block(void *block, size_t bytes)
{
    sampler_undo_skip(bytes);
    return hooks_allocated(block, bytes, CALLER());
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
    void *block = hooks.next.malloc(bytes);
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
    hooks.next.free(block);
}

static OUT_OF_LINE void settle_and_free(void *block)
{
    tracker_settle(NULL);
    hooks.next.free(block);
}

static void free_when_counting(void *block)
{
    enum fast_result result = fast_free((uintptr_t)block, FAST_NEAR);
    if (result == FAST_REFUSED)
        free_unusual_block(block);
    else if (result == FAST_UNSETTLED)
        settle_and_free(block);
    else
        hooks.next.free(block);
}

static void *(*current_malloc)(size_t) = malloc_in_general;
void (*hooks_free)(void *) = free_in_general;
static bool is_doubted;

/* Somebody else's malloc comes first, but it does pass its calls on. */
static void *malloc_against_doubt(size_t bytes)
{
    struct tracker *tracker = tracker_current();
    if (tracker)
        __atomic_fetch_and(&tracker->process->gaps, ~FORMAT_GAP_OWN_MALLOC, __ATOMIC_RELAXED);
    STORE(is_doubted, false);
    malloc_hooks_follow(hooks.allocator_reenters ? TRACKER_GENERAL : LOAD(hooks.path));
    return malloc_in_general(bytes);
}

void malloc_hooks_doubt(void)
{
    struct tracker *tracker = tracker_current();
    if (!tracker)
        return;
    SET_BITS(tracker->process->gaps, FORMAT_GAP_OWN_MALLOC);
    STORE(is_doubted, true);
    STORE(current_malloc, malloc_against_doubt);
}

void malloc_hooks_follow(enum tracker_path path)
{
    STORE(current_malloc, path == TRACKER_COUNT    ? malloc_when_counting
                          : path == TRACKER_SAMPLE ? malloc_when_sampling
                                                   : malloc_in_general);
    STORE(hooks_free, path == TRACKER_COUNT    ? free_when_counting
                      : path == TRACKER_SAMPLE ? free_when_sampling
                                               : free_in_general);
    if (LOAD(is_doubted))
        malloc_hooks_doubt();
}

/* A plain load is one instruction less, and either version does for any event. */
EXPORTED void *malloc(size_t bytes)
{
    return current_malloc(bytes);
}

EXPORTED void free(void *block)
{
    hooks_free(block);
}

static OUT_OF_LINE void *calloc_in_general(size_t count, size_t each_bytes)
{
    size_t bytes = hooks_product(count, each_bytes);
    RETURN_ALLOCATION(hooks.allocator_reenters, bytes, hooks.next.calloc(count, each_bytes));
}

/* If the product overflows, the call fails, and it does not matter what was counted down. */
EXPORTED void *calloc(size_t count, size_t each_bytes)
{
    if (hooks_skip_allocation(count * each_bytes))
        return hooks.next.calloc(count, each_bytes);
    return calloc_in_general(count, each_bytes);
}

static OUT_OF_LINE void *realloc_in_general(void *block, size_t bytes)
{
    if (!block)
        RETURN_ALLOCATION(hooks.allocator_reenters, bytes, hooks.next.realloc(NULL, bytes));
    RETURN_REALLOCATION(hooks.allocator_reenters, block, bytes, hooks.next.realloc(block, bytes));
}

EXPORTED void *realloc(void *block, size_t bytes)
{
    if (hooks_skip_free(block) && hooks_count_down(bytes))
        return hooks.next.realloc(block, bytes);
    return realloc_in_general(block, bytes);
}

/* glibc's own calls realloc by its public name. */
EXPORTED void *reallocarray(void *block, size_t count, size_t each_bytes)
{
    size_t bytes;
    if (!__builtin_mul_overflow(count, each_bytes, &bytes))
        return realloc(block, bytes);
    errno = ENOMEM;
    return NULL;
}

EXPORTED int posix_memalign(void **result, size_t alignment, size_t bytes)
{
    RETURN_MEMALIGN_STATUS(hooks.memalign_reenters, result, bytes,
                           hooks.next.posix_memalign(result, alignment, bytes));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
    RETURN_ALLOCATION(hooks.memalign_reenters, bytes, hooks.next.aligned_alloc(alignment, bytes));
}

EXPORTED void *memalign(size_t alignment, size_t bytes)
{
    RETURN_ALLOCATION(hooks.memalign_reenters, bytes, hooks.next.memalign(alignment, bytes));
}

EXPORTED void *valloc(size_t bytes)
{
    RETURN_ALLOCATION(hooks.memalign_reenters, bytes, hooks.next.valloc(bytes));
}

EXPORTED void *pvalloc(size_t bytes)
{
    RETURN_ALLOCATION(hooks.memalign_reenters, bytes, hooks.next.pvalloc(bytes));
}
