/* Tells cheaply that no library has been loaded since an earlier moment, so that what was learned
 * about the code at an address still holds.
 *
 * glibc's loader takes the record of each library from calloc before it maps the library, also for
 * the libraries that libc opens by itself. Hooking dlclose instead would miss those, and would race
 * with another thread's dlopen. */
#pragma once

#include "runtime/os/atomic.h"

#include <stddef.h>

struct loader_generation {
    uint64_t number; /* From 1. It rises before each library is loaded, if is_watched. */
    bool is_watched; /* Until the loader has been seen to call calloc, the number means nothing. */
    uintptr_t loader_start, loader_bytes;
};

extern __attribute__((visibility("hidden"))) struct loader_generation loader_generation;

/* Call this only if every calloc of the process comes straight to loader_note_calloc. */
void loader_watch(void);

static ALWAYS_INLINE void loader_note_calloc(size_t each_bytes, const void *return_address)
{
    /* The loader's table for each new thread has larger elements. */
    if (each_bytes == 1 && UNLIKELY((uintptr_t)return_address - loader_generation.loader_start <
                                    loader_generation.loader_bytes)) {
        FETCH_ADD(loader_generation.number, 1);
        STORE(loader_generation.is_watched, true);
    }
}
