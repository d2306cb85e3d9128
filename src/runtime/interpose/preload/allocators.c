/* The entry points that jemalloc, tcmalloc and mimalloc have beyond the malloc family.
 *
 * They are tracked when the allocator was there at the start. Otherwise they are withdrawn, and a
 * library that has a weak reference to one gets a fallback that is made of the malloc family. */
#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/start.h"

#include <string.h>

enum { JE_ALIGNMENT_MASK = 0x3f, JE_ZERO = 0x40 };

static size_t alignment_in(int jemalloc_flags)
{
    return (size_t)1 << (jemalloc_flags & JE_ALIGNMENT_MASK);
}

static void *allocate_aligned(size_t bytes, size_t alignment, bool is_zeroed)
{
    void *block = memalign(alignment, bytes);
    return block && is_zeroed ? memset(block, 0, malloc_usable_size(block)) : block;
}

static void *move_aligned(void *old, size_t bytes, size_t alignment, bool is_zeroed)
{
    void *block = allocate_aligned(bytes, alignment, is_zeroed);
    if (block && old) {
        size_t old_bytes = malloc_usable_size(old);
        memcpy(block, old, old_bytes < bytes ? old_bytes : bytes);
        free(old);
    }
    return block;
}

#define DEFINE(shape, name, parameters, arguments, bytes, fallback)                                \
    EXPORTED __attribute__((weak)) RESULT_##shape name parameters;                                 \
    RESULT_##shape name parameters                                                                 \
    {                                                                                              \
        hooks_ensure_started();                                                                    \
        __typeof__(name) *real = next.entry_points[ID_##name].address;                             \
        PREPARE_##shape(name, bytes, fallback);                                                    \
        WRAP_##shape(bytes, real arguments);                                                       \
    }

#define PREPARE_ALLOCATE(name, bytes, fallback)                                                    \
    if (UNLIKELY(!real))                                                                           \
    return fallback
#define PREPARE_MOVE PREPARE_ALLOCATE
#define PREPARE_RESIZE PREPARE_ALLOCATE
#define PREPARE_STATUS PREPARE_ALLOCATE
#define PREPARE_FREE PREPARE_ALLOCATE

/* If the allocator is also the next malloc, that is tried first, because it cannot throw. */
#define PREPARE_NEW(name, bytes, alignment)                                                        \
    PREPARE_ALLOCATE(name, bytes, allocate_aligned(bytes, alignment, false));                      \
    void *block = NULL;                                                                            \
    if (next.entry_points[ID_##name].is_allocators && wrapper_is_tracking())                       \
        IN_ALLOCATOR(true, block = next_try_new(bytes, alignment));                                \
    if (block)                                                                                     \
    return wrapper_allocated(block, bytes, CALLER())

ENTRY_POINTS(DEFINE)
