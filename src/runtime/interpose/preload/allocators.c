/* The entry points that jemalloc, tcmalloc and mimalloc have beyond the malloc family.
 *
 * They are tracked when the allocator was there at the start. Otherwise they are withdrawn, and a
 * library that has a weak reference to one gets a fallback that is made of the malloc family. */
#include "runtime/interpose/common/entry_call.h"
#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/start.h"

#include <errno.h>

enum { JEMALLOC_ALIGNMENT_MASK = 0x3f };

/* Some callers want zeroes, and they harm none of the others. */
static void *allocate_zeroed(const struct entry_call *call, size_t bytes)
{
    size_t alignment = (size_t)1 << (entry_argument(call, 'f', 0) & JEMALLOC_ALIGNMENT_MASK);
    void *block = memalign(entry_argument(call, 'a', alignment), bytes);
    return block ? memset(block, 0, malloc_usable_size(block)) : NULL;
}

static void *copy_text(const struct entry_call *call)
{
    const char *text = (const char *)entry_argument(call, 's', 0);
    size_t bytes = text ? strnlen(text, entry_argument(call, 'n', SIZE_MAX)) : 0;
    void *copy = text ? allocate_zeroed(call, bytes + 1) : NULL;
    return copy ? memcpy(copy, text, bytes) : NULL;
}

static OUT_OF_LINE void *fall_back(ENTRY_PARAMETERS, enum entry_shape shape, const char *signature)
{
    const struct entry_call call = {shape, signature, NULL, ENTRY_ARGUMENTS, .caller = NULL};
    void *old = (void *)entry_argument(&call, 'p', 0);
    size_t old_bytes = malloc_usable_size(old), bytes = entry_bytes(&call);
    if (call.shape == ENTRY_TEXT)
        return copy_text(&call);
    if (call.shape == ENTRY_RESIZE)
        return (void *)old_bytes;
    if (call.shape == ENTRY_FREE || call.shape == ENTRY_DESTROY) {
        free(old);
        return NULL;
    }
    void *block = allocate_zeroed(&call, bytes);
    if (call.shape == ENTRY_STATUS) {
        *(void **)entry_argument(&call, 'r', 0) = block;
        return (void *)(intptr_t)(block ? 0 : ENOMEM);
    }
    if (block && old) {
        memcpy(block, old, old_bytes < bytes ? old_bytes : bytes);
        free(old);
    }
    return block;
}

static ALWAYS_INLINE void *hook(const struct next_function *function, struct entry_call call)
{
    if (UNLIKELY(!call.function))
        return fall_back(call.a0, call.a1, call.a2, call.a3, call.a4, call.a5, call.shape,
                         call.signature);
    if (function->is_malloc)
        return entry_pass_on(&call);
    /* If the allocator is also the next malloc, that is tried first, because it cannot throw. */
    if (call.shape == ENTRY_NEW && !strchr(call.signature, 'h') && function->is_allocators &&
        wrapper_is_tracking()) {
        void *block;
        IN_ALLOCATOR(true, block = next_try_new(entry_bytes(&call), entry_argument(&call, 'a', 0)));
        if (block)
            return wrapper_allocated(block, entry_bytes(&call), CALLER());
    }
    return entry_wrap(&call);
}

#define DEFINE(kind, name, letters)                                                                \
    EXPORTED __attribute__((weak)) void *hook_##name(ENTRY_PARAMETERS) __asm__(#name);             \
    void *hook_##name(ENTRY_PARAMETERS)                                                            \
    {                                                                                              \
        hooks_ensure_started();                                                                    \
        return hook(&next.entry_points[ID_##name],                                                 \
                    (struct entry_call){ENTRY_##kind, letters,                                     \
                                        next.entry_points[ID_##name].address, ENTRY_ARGUMENTS,     \
                                        .caller = NULL});                                          \
    }

EXPORTED_ENTRY_POINTS(DEFINE)
