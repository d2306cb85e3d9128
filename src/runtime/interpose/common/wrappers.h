/* The steps around a call to an allocator, which the preload and the agent share.
 *
 * This folder holds what both need: the bodies of the wrappers, the table of C++'s operators,
 * and the description of libc. It may use the tracker and the loader, and knows neither
 * the preload nor the agent. Each of those defines the functions of a *recorder*, declared below,
 * which decide when and how an event reaches the tracker. */
#pragma once

#include "runtime/interpose/common/in_allocator.h"
#include "runtime/tracker/events.h"
#include "runtime/tracker/sampler.h"
#include "runtime/tracker/sparse.h"

/* A move that a wrapper has begun. */
struct pending_move {
    struct move move;
    uint64_t attachment; /* The agent's tracker may be replaced while the allocator runs. */
};

/* Whether events are recorded at all. */
static ALWAYS_INLINE bool recorder_is_on(void);
/* Whether the sampler's countdown and filter may decide that an event is not recorded. */
static ALWAYS_INLINE bool recorder_is_sampling(void);
static ALWAYS_INLINE void recorder_allocated(void *block, size_t bytes, struct caller caller,
                                             enum known_address known);
static ALWAYS_INLINE void recorder_freeing(void *block);
static ALWAYS_INLINE void recorder_move_begin(void *block, struct pending_move *move);
static ALWAYS_INLINE void recorder_move_end(struct pending_move *move, void *block, size_t bytes,
                                            struct caller caller);

/* Whether an allocation of this size can go straight to the allocator. */
static ALWAYS_INLINE bool wrapper_skips_allocation(size_t bytes)
{
    return recorder_is_sampling() && sampler_try_skip(bytes);
}

static ALWAYS_INLINE bool wrapper_skips_free(void *block)
{
    return recorder_is_sampling() && LIKELY(!sparse_may_hold((uintptr_t)block));
}

/* Whether the call is to be recorded. A call that the allocator makes to itself is not. */
static ALWAYS_INLINE bool wrapper_is_tracking(void)
{
    return LIKELY(!this_thread.is_in_allocator && recorder_is_on());
}

/* Returns the block, which may be NULL. */
static ALWAYS_INLINE void *wrapper_allocated(void *block, size_t bytes, struct caller caller)
{
    if (LIKELY(block) && !wrapper_skips_allocation(bytes))
        recorder_allocated(block, bytes, caller, KNOWN_IS_STALE);
    return block;
}

/* A call that may throw is not marked as the allocator's, so a wrapper within it may already have
 * recorded its block. */
static ALWAYS_INLINE void *wrapper_allocated_unmarked(void *block, size_t bytes,
                                                      struct caller caller)
{
    if (block && wrapper_is_tracking() && !wrapper_skips_allocation(bytes))
        recorder_allocated(block, bytes, caller, KNOWN_IS_SAME);
    return block;
}

/* No allocator grants SIZE_MAX bytes, so an overflow is a failure that is not recorded. */
static ALWAYS_INLINE size_t wrapper_product(size_t count, size_t bytes)
{
    size_t product;
    return __builtin_mul_overflow(count, bytes, &product) ? SIZE_MAX : product;
}

/* The body of a wrapper for realloc or the like. `call` passes the arguments on, and `caller` is
 * usually CALLER(). It is a macro so that both are evaluated only where they are needed. */
#define RETURN_REALLOCATION(may_reenter, block, bytes, call, caller)                               \
    do {                                                                                           \
        if ((!(may_reenter) && wrapper_skips_free(block) && wrapper_skips_allocation(bytes)) ||    \
            !wrapper_is_tracking())                                                                \
            return call;                                                                           \
        struct pending_move move;                                                                  \
        void *moved;                                                                               \
        if ((may_reenter) && wrapper_skips_free(block) && wrapper_skips_allocation(bytes)) {       \
            IN_ALLOCATOR(true, moved = (call));                                                    \
            return moved;                                                                          \
        }                                                                                          \
        recorder_move_begin(block, &move);                                                         \
        IN_ALLOCATOR(may_reenter, moved = (call));                                                 \
        recorder_move_end(&move, moved, bytes, caller);                                            \
        return moved;                                                                              \
    } while (0)
