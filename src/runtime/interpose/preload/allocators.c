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

/* Whether the call can go straight to the allocator. One block may take several such calls, where
 * an allocator goes through its own exports. */
static ALWAYS_INLINE bool needs_no_record(const struct next_function *function,
                                          const struct entry_call *call)
{
    if (call->shape == ENTRY_FREE && wrapper_skips_free((void *)entry_argument(call, 'p', 0)))
        return true;
    if (call->shape == ENTRY_ALLOCATE && function->is_self_contained &&
        wrapper_skips_allocation(entry_bytes(call)))
        return true;
    return function->is_malloc || this_thread.is_in_allocator;
}

static ALWAYS_INLINE void *call_and_record(const struct next_function *function,
                                           struct entry_call call)
{
    void *block;
    if (call.shape == ENTRY_ALLOCATE) {
        IN_ALLOCATOR(true, block = entry_pass_on(&call));
        return hooks_current.record(block, entry_bytes(&call));
    }
    /* If the allocator is also the next malloc, that is tried first, because it cannot throw. */
    if (call.shape == ENTRY_NEW && !strchr(call.signature, 'h') && function->is_allocators &&
        wrapper_is_tracking()) {
        IN_ALLOCATOR(true, block = next_try_new(entry_bytes(&call), entry_argument(&call, 'a', 0)));
        if (block)
            return wrapper_allocated(block, entry_bytes(&call), CALLER());
    }
    return entry_wrap(&call);
}

#define CALL_OF(shape, name, letters)                                                              \
    ((struct entry_call){shape, letters, next.entry_points[ID_##name].address, ENTRY_ARGUMENTS,    \
                         .caller = NULL})

/* Each hook comes in parts, so that a call pays only for the stack frame that it needs. */
#define DEFINE(kind, name, letters)                                                                \
    static OUT_OF_LINE void *recording_##name(ENTRY_PARAMETERS)                                    \
    {                                                                                              \
        return call_and_record(&next.entry_points[ID_##name],                                      \
                               CALL_OF(ENTRY_##kind, name, letters));                              \
    }                                                                                              \
    static OUT_OF_LINE void *unresolved_##name(ENTRY_PARAMETERS)                                   \
    {                                                                                              \
        hooks_ensure_started();                                                                    \
        const struct next_function *function = &next.entry_points[ID_##name];                      \
        if (!function->address)                                                                    \
            return fall_back(ENTRY_ARGUMENTS, ENTRY_##kind, letters);                              \
        return (function->is_malloc ? (entry_function *)function->address                          \
                                    : recording_##name)(ENTRY_ARGUMENTS);                          \
    }                                                                                              \
    EXPORTED __attribute__((weak)) void *hook_##name(ENTRY_PARAMETERS) __asm__(#name);             \
    void *hook_##name(ENTRY_PARAMETERS)                                                            \
    {                                                                                              \
        const struct entry_call call = CALL_OF(ENTRY_##kind, name, letters);                       \
        if (UNLIKELY(!call.function))                                                              \
            return unresolved_##name(ENTRY_ARGUMENTS);                                             \
        if (needs_no_record(&next.entry_points[ID_##name], &call))                                 \
            return entry_pass_on(&call);                                                           \
        return recording_##name(ENTRY_ARGUMENTS);                                                  \
    }

EXPORTED_ENTRY_POINTS(DEFINE)
