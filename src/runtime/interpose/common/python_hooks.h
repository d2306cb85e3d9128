/* Joins the tracker to a CPython interpreter, through the interpreter's own tables of functions.
 *
 * - CPython cuts small objects out of large mappings, so malloc never sees them. The allocators of
 *   objects and of memory are therefore wrapped: see python_wrappers.h.
 * - The interpreter chooses those allocators while it starts. So they are wrapped only when it
 *   first asks its allocator of arenas for memory.
 * - Each code object that dies is noted, because another may get its address.
 * - Dead containers go back to the allocator: see python_reuse.h.
 * - The raw allocator's free is wrapped, so that an interpreter which finalizes waits for the
 *   walks of its daemon threads: see runtime/python/readers.h. */
#pragma once

#include "shared/format/format.h"

#include <heaptally.h>
#include <link.h>

/* PyMemAllocatorEx */
struct python_allocator {
    void *context;
    void *(*malloc)(void *context, size_t bytes);
    void *(*calloc)(void *context, size_t count, size_t each_bytes);
    void *(*realloc)(void *context, void *old, size_t bytes);
    void (*free)(void *context, void *block);
};

enum { PYTHON_POOLED_BYTES = 512 }; /* pymalloc passes larger requests on to malloc. */

enum python_domain { PYTHON_MEMORY, PYTHON_OBJECTS, PYTHON_DOMAIN_COUNT };

struct python_next {
    struct python_allocator allocators[PYTHON_DOMAIN_COUNT];
    size_t pooled_bytes; /* Requests from 1 byte up to this size never reach malloc. */
    bool lacks_free_wrappers;
};

extern __attribute__((visibility("hidden"))) struct python_next python_next;

/* Follows the interpreter in this module, if it has one. `wrappers` has one for each domain, and
 * `is_running` says that the interpreter has started. Returns the flag for the module, or 0. Only
 * one thread may call these two at a time. */
enum format_module_flag python_hooks_install(const ElfW(Dyn) *module,
                                             const struct python_allocator *wrappers,
                                             bool is_running, heaptally_mode mode);

/* A hook that somebody else has wrapped in turn stays where it is, and passes its calls on. */
void python_hooks_remove(void);
