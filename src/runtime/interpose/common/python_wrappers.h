/* The wrappers of CPython's allocators. The preload and the agent each include this in one file,
 * with their recorder, and pass `python_wrappers` to python_hooks_install.
 *
 * A large request goes on to malloc. The thread is marked meanwhile, so that the block counts once.
 * A free needs no mark: by the time that `free` sees the block, it has left the table.
 *
 * In sample mode, a small object that is to be recorded is moved to malloc's heap. pymalloc passes
 * its free on to `free`, so all the other frees need no wrapper. */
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

/* Takes a block that `next` has just given. The thread must be marked. pymalloc never takes a block
 * back from malloc, however small it becomes. */
static ALWAYS_INLINE void *python_expose(const struct python_allocator *next, void *context,
                                         void *block, size_t bytes)
{
    if (LIKELY(!python_next.lacks_free_wrappers) || !block || !python_is_pooled(bytes) ||
        !recorder_is_on())
        return block;
    void *grown = next->realloc(context, block, PYTHON_POOLED_BYTES + 1);
    return grown ? next->realloc(context, grown, bytes) ?: grown : block;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the macros define functions. */
#define PYTHON_DEFINE_ALLOCATION(name, parameters, arguments, bytes, next, function)               \
    static __attribute__((noinline)) void *name##_recorded parameters                              \
    {                                                                                              \
        void *block;                                                                               \
        IN_ALLOCATOR(!python_is_pooled(bytes) || python_next.lacks_free_wrappers,                  \
                     block = python_expose(&next, context, next.function arguments, bytes));       \
        return python_record(block, bytes);                                                        \
    }                                                                                              \
    static void *name parameters                                                                   \
    {                                                                                              \
        if (python_is_pooled(bytes) && LIKELY(wrapper_skips_allocation(bytes)))                    \
            return next.function arguments;                                                        \
        return name##_recorded arguments;                                                          \
    }

#define PYTHON_DEFINE_WRAPPERS(name, next)                                                         \
    PYTHON_DEFINE_ALLOCATION(name##_malloc, (void *context, size_t bytes), (context, bytes),       \
                             bytes, next, malloc)                                                  \
    PYTHON_DEFINE_ALLOCATION(name##_calloc, (void *context, size_t count, size_t each_bytes),      \
                             (context, count, each_bytes), wrapper_product(count, each_bytes),     \
                             next, calloc)                                                         \
    static __attribute__((noinline)) void *name##_realloc_recorded(void *context, void *old,       \
                                                                   size_t bytes)                   \
    {                                                                                              \
        RETURN_REALLOCATION(                                                                       \
            true, old, bytes,                                                                      \
            python_expose(&next, context, next.realloc(context, old, bytes), bytes), CALLER());    \
    }                                                                                              \
    static __attribute__((noinline)) void *name##_realloc_marked(void *context, void *old,         \
                                                                 size_t bytes)                     \
    {                                                                                              \
        void *moved;                                                                               \
        IN_ALLOCATOR(true, moved = next.realloc(context, old, bytes));                             \
        return moved;                                                                              \
    }                                                                                              \
    static void *name##_realloc(void *context, void *old, size_t bytes)                            \
    {                                                                                              \
        if (!wrapper_skips_free(old) || !wrapper_skips_allocation(bytes))                          \
            return name##_realloc_recorded(context, old, bytes);                                   \
        if (!old && python_is_pooled(bytes))                                                       \
            return next.realloc(context, old, bytes);                                              \
        return name##_realloc_marked(context, old, bytes);                                         \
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
