/* Starts the hooks and the tracker, and keeps malloc and free on the tracker's current path. */
#pragma once

#include "runtime/interpose/preload/paths.h"

extern __attribute__((visibility("hidden"))) bool hooks_are_started;
/* What malloc and free jump to. Before the start, these are functions that start the hooks. */
extern __attribute__((visibility("hidden"))) struct path_functions hooks_current;

/* The first hook to be called does this, which may be before any constructor. */
void hooks_start(void);

static ALWAYS_INLINE void hooks_ensure_started(void)
{
    if (UNLIKELY(!LOAD_ACQUIRE(hooks_are_started)))
        hooks_start();
}
