/* The busiest hooks, in a version for each path of the tracker. They are for use after the hooks
 * have started. */
#pragma once

#include "runtime/interpose/preload/hooks.h"

/* A call of calloc or the like, which asks for so many bytes. `function` points into `next`, which
 * is still empty if this call is the one that starts the hooks. */
#define ALLOCATE_PARAMETERS                                                                        \
    size_t first, size_t second, size_t bytes, void *(*const *function)(size_t, size_t)

struct path_functions {
    void *(*malloc)(size_t bytes);
    void *(*allocate)(ALLOCATE_PARAMETERS);
    int (*posix_memalign)(void **result, size_t alignment, size_t bytes);
    void (*free)(void *block);
    void *(*realloc)(void *old, size_t bytes);
    /* Records what another hook has got from the allocator, which may be NULL, and returns it. The
     * hook must call this last, so that it becomes a jump and the host is the caller. */
    void *(*record)(void *block, size_t bytes);
};

struct path_functions paths_functions(enum tracker_path path);
