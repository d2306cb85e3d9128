/* The preload, libheaptally-malloc: it exports malloc and its kin, and wraps the next definitions.
 *
 * From the bottom up: this header has the state and the recorder, next.h finds the functions that
 * the hooks pass their calls on to, paths.h has a malloc and a free for each mode, start.h starts
 * everything, and the other files define the exported functions. The folder may use
 * interpose/common, api, lost and all below them. */
#pragma once

#include "runtime/interpose/common/wrappers.h"
#include "runtime/tracker/lifecycle.h"

#define EXPORTED __attribute__((visibility("default")))
#define OUT_OF_LINE __attribute__((noinline))

/* The path that the hooks take. It is TRACKER_OFF until they have started. */
extern __attribute__((visibility("hidden"))) enum tracker_path hooks_path;

/* Count mode's events: the fast path, and the general one if that refuses. */
void hooks_count_allocation(void *block, size_t bytes, const struct caller *caller);
void hooks_count_free(void *block);

static ALWAYS_INLINE bool recorder_is_on(void)
{
    return LOAD(hooks_path) != TRACKER_OFF;
}

static ALWAYS_INLINE bool recorder_is_sampling(void)
{
    return LOAD(hooks_path) == TRACKER_SAMPLE;
}

static ALWAYS_INLINE void recorder_allocated(void *block, size_t bytes, struct caller caller,
                                             enum known_address known)
{
    if (known == KNOWN_IS_STALE && LOAD(hooks_path) == TRACKER_COUNT)
        hooks_count_allocation(block, bytes, &caller);
    else
        tracker_allocated(block, bytes, &caller, known);
}

static ALWAYS_INLINE void recorder_freeing(void *block)
{
    if (LOAD(hooks_path) == TRACKER_COUNT)
        hooks_count_free(block);
    else if (block)
        tracker_freeing(block);
}

static ALWAYS_INLINE void recorder_move_begin(void *block, struct pending_move *move)
{
    tracker_move_begin(block, &move->move);
}

static ALWAYS_INLINE void recorder_move_end(struct pending_move *move, void *block, size_t bytes,
                                            struct caller caller)
{
    tracker_move_end(&move->move, block, bytes, &caller, KNOWN_IS_STALE);
}
