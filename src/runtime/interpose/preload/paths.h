/* The busiest hooks, in a version for each path of the tracker. They are for use after the hooks
 * have started. */
#pragma once

#include "runtime/interpose/preload/hooks.h"

struct path_functions {
    void *(*malloc)(size_t bytes);
    void *(*calloc)(size_t count, size_t each_bytes);
    void (*free)(void *block);
    void *(*realloc)(void *old, size_t bytes);
    /* Records what another hook has got from the allocator, which may be NULL, and returns it. The
     * hook must call this last, so that it becomes a jump and the host is the caller. */
    void *(*record)(void *block, size_t bytes);
};

struct path_functions paths_functions(enum tracker_path path);
