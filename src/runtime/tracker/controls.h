/* What the public API can change about tracking. A child of fork inherits all of it. */
#pragma once

#include "runtime/tracker/state.h"

/* Told of each event on the general path, from outside the tracker. It sees every event only
 * during a detour: see tracker_detour. */
struct watcher {
    /* Before a block leaves the table, to be freed or to be moved. */
    void (*releasing)(uintptr_t address, bool is_move);
    /* After an allocation or a move. Only a move has an old address, or lacks a new one. */
    void (*acquired)(uintptr_t old_address, uintptr_t address, size_t bytes,
                     const struct caller *caller);
};

struct controls {
    bool is_paused;           /* New blocks are not recorded. In count mode this needs a detour. */
    bool has_left_out_blocks; /* Some thread has allocated while it was untracked. */
    const struct watcher *watcher;
};

extern __attribute__((visibility("hidden"))) struct controls controls;

static ALWAYS_INLINE void controls_tell_releasing(void *block, bool is_move)
{
    const struct watcher *watcher = LOAD(controls.watcher);
    if (UNLIKELY(watcher))
        watcher->releasing((uintptr_t)block, is_move);
}

static ALWAYS_INLINE void controls_tell_acquired(uintptr_t old_address, void *block, size_t bytes,
                                                 const struct caller *caller)
{
    const struct watcher *watcher = LOAD(controls.watcher);
    if (UNLIKELY(watcher))
        watcher->acquired(old_address, (uintptr_t)block, bytes, caller);
}
