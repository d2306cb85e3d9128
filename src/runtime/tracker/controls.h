/* The switches by which the public API changes tracking. A child of fork inherits them. */
#pragma once

#include "runtime/tracker/state.h"

/* These are called for each event on the general path, while the thread is outside the tracker. To
 * see every event, call tracker_require_general_path as well. */
struct watcher {
    /* Before a block leaves the table, to be freed or to be moved. */
    void (*releasing)(uintptr_t address, bool is_move);
    /* After an allocation or a move. Only a move has an old address, or lacks a new one. */
    void (*acquired)(uintptr_t old_address, uintptr_t address, size_t bytes,
                     const struct caller *caller);
};

/* The reasons for which exact mode's events take the general path. */
enum {
    CONTROLS_PAUSED = 1, /* It records no new blocks. */
    CONTROLS_WATCHED = 2,
};

struct controls {
    uint8_t detours;
    bool has_left_out_blocks; /* Some thread has allocated while it was untracked. */
    const struct watcher *watcher;
};

extern __attribute__((visibility("hidden"))) struct controls controls;

static ALWAYS_INLINE bool controls_are_paused(void)
{
    return LOAD(controls.detours) & CONTROLS_PAUSED;
}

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
