/* The wrappers of CPython's allocators. The preload and the agent each include this in one file,
 * with their recorder, and pass `python_wrappers` to python_hooks_install.
 *
 * A large request goes on to malloc. The thread is marked meanwhile, so that the block counts once.
 * A free needs no mark: by the time that `free` sees the block, it has left the table. */
#pragma once

#include "runtime/interpose/common/python_hooks.h"
#include "runtime/interpose/common/wrappers.h"

/* Records a block, which may be NULL, and returns it. The wrappers jump to this function, so its
 * caller is the host. */
static void *python_record(void *block, size_t bytes);

static ALWAYS_INLINE bool python_is_pooled(size_t bytes)
{
    return LIKELY(bytes - 1 < python_next.pooled_bytes);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the macros define functions. */
#define PYTHON_DEFINE_ALLOCATION(name, parameters, arguments, bytes, next)                         \
    static __attribute__((noinline)) void *name##_recorded parameters                              \
    {                                                                                              \
        void *block;                                                                               \
        IN_ALLOCATOR(!python_is_pooled(bytes), block = next arguments);                            \
        return python_record(block, bytes);                                                        \
    }                                                                                              \
    static void *name parameters                                                                   \
    {                                                                                              \
        if (python_is_pooled(bytes) && wrapper_skips_allocation(bytes))                            \
            return next arguments;                                                                 \
        return name##_recorded arguments;                                                          \
    }

#define PYTHON_DEFINE_WRAPPERS(name, next)                                                         \
    PYTHON_DEFINE_ALLOCATION(name##_malloc, (void *context, size_t bytes), (context, bytes),       \
                             bytes, next.malloc)                                                   \
    PYTHON_DEFINE_ALLOCATION(name##_calloc, (void *context, size_t count, size_t each_bytes),      \
                             (context, count, each_bytes), wrapper_product(count, each_bytes),     \
                             next.calloc)                                                          \
    static void *name##_realloc(void *context, void *old, size_t bytes)                            \
    {                                                                                              \
        RETURN_REALLOCATION(true, old, bytes, next.realloc(context, old, bytes), CALLER());        \
    }                                                                                              \
    static __attribute__((noinline)) void name##_free_recorded(void *context, void *block)         \
    {                                                                                              \
        if (wrapper_is_tracking())                                                                 \
            recorder_freeing(block);                                                               \
        next.free(context, block);                                                                 \
    }                                                                                              \
    static void name##_free(void *context, void *block)                                            \
    {                                                                                              \
        if (wrapper_skips_free(block))                                                             \
            next.free(context, block);                                                             \
        else                                                                                       \
            name##_free_recorded(context, block);                                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

PYTHON_DEFINE_WRAPPERS(python_memory, python_next.allocators[PYTHON_MEMORY])
PYTHON_DEFINE_WRAPPERS(python_object, python_next.allocators[PYTHON_OBJECTS])

static const struct python_allocator python_wrappers[PYTHON_DOMAIN_COUNT] = {
    {NULL, python_memory_malloc, python_memory_calloc, python_memory_realloc, python_memory_free},
    {NULL, python_object_malloc, python_object_calloc, python_object_realloc, python_object_free},
};
