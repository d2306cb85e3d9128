/* The wrapper of any row of shared/heap/entry_points.h. Where the shape and the signature are
 * constants, the compiler keeps only the code for that row. */
#pragma once

#include "runtime/interpose/common/wrappers.h"
#include "runtime/loader/symbols.h"
#include "shared/heap/entry_points.h"

#include <string.h>

#define ENTRY_PARAMETERS                                                                           \
    uintptr_t a0, uintptr_t a1, uintptr_t a2, uintptr_t a3, uintptr_t a4, uintptr_t a5
#define ENTRY_ARGUMENTS a0, a1, a2, a3, a4, a5

typedef void *entry_function(ENTRY_PARAMETERS);

struct entry_call {
    enum entry_shape shape;
    const char *signature;
    entry_function *function;
    uintptr_t ENTRY_ARGUMENTS;   /* These are no array, so that they can stay in registers. */
    const struct caller *caller; /* NULL: the caller of the function that this is inlined into. */
    void *heap_visitor;          /* For ENTRY_DESTROY. NULL: look it up in the function's module. */
};

static ALWAYS_INLINE uintptr_t entry_argument(const struct entry_call *call, char letter,
                                              uintptr_t absent)
{
    const char *found = strchr(call->signature, letter);
    switch (found ? found - call->signature : -1) {
    case 0:
        return call->a0;
    case 1:
        return call->a1;
    case 2:
        return call->a2;
    case 3:
        return call->a3;
    case 4:
        return call->a4;
    case 5:
        return call->a5;
    default:
        return absent;
    }
}

static ALWAYS_INLINE struct caller entry_caller(const struct entry_call *call)
{
    return call->caller ? *call->caller : CALLER();
}

static ALWAYS_INLINE size_t entry_bytes(const struct entry_call *call)
{
    return wrapper_product(entry_argument(call, 'c', 1), entry_argument(call, 'n', 0));
}

/* Calls the function. Arguments that it does not have are left out, so they need not be saved. */
static ALWAYS_INLINE void *entry_pass_on(const struct entry_call *call)
{
    void *function = call->function;
    size_t count = strlen(call->signature);
    if (count == 1)
        return ((void *(*)(uintptr_t))function)(call->a0);
    if (count == 2)
        return ((void *(*)(uintptr_t, uintptr_t))function)(call->a0, call->a1);
    if (count == 3)
        return ((void *(*)(uintptr_t, uintptr_t, uintptr_t))function)(call->a0, call->a1, call->a2);
    if (count == 4)
        return ((void *(*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t))function)(
            call->a0, call->a1, call->a2, call->a3);
    return call->function(call->a0, call->a1, call->a2, call->a3, call->a4, call->a5);
}

static ALWAYS_INLINE void *entry_wrap_allocation(const struct entry_call *call)
{
    if (!wrapper_is_tracking())
        return entry_pass_on(call);
    void *block;
    IN_ALLOCATOR(true, block = entry_pass_on(call));
    return wrapper_allocated(block, entry_bytes(call), entry_caller(call));
}

static ALWAYS_INLINE void *entry_wrap_free(const struct entry_call *call, void *block)
{
    if (wrapper_skips_free(block) || !wrapper_is_tracking())
        return entry_pass_on(call);
    recorder_freeing(block);
    void *result;
    IN_ALLOCATOR(true, result = entry_pass_on(call));
    return result;
}

static ALWAYS_INLINE void *entry_wrap_text(const struct entry_call *call)
{
    if (!wrapper_is_tracking() || entry_argument(call, 'b', 0))
        return entry_pass_on(call);
    char *text;
    IN_ALLOCATOR(true, text = entry_pass_on(call));
    return wrapper_allocated(text, text ? strlen(text) + 1 : 0, entry_caller(call));
}

static ALWAYS_INLINE int entry_wrap_status(const struct entry_call *call)
{
    if (!wrapper_is_tracking())
        return (int)(intptr_t)entry_pass_on(call);
    int status;
    IN_ALLOCATOR(true, status = (int)(intptr_t)entry_pass_on(call));
    if (status == 0)
        wrapper_allocated(*(void **)entry_argument(call, 'r', 0), entry_bytes(call),
                          entry_caller(call));
    return status;
}

static ALWAYS_INLINE size_t entry_wrap_resize(const struct entry_call *call, void *block)
{
    if (!wrapper_is_tracking())
        return (size_t)entry_pass_on(call);
    struct pending_move move;
    size_t bytes = entry_bytes(call), usable_bytes;
    recorder_move_begin(block, &move);
    IN_ALLOCATOR(true, usable_bytes = (size_t)entry_pass_on(call));
    recorder_move_end(&move, usable_bytes < bytes ? NULL : block, bytes, entry_caller(call));
    return usable_bytes;
}

/* An aligned block may start inside the space that mimalloc lists, so each alignment is tried. */
static inline bool entry_free_listed(void *heap, void *area, void *space, size_t bytes,
                                     void *unused)
{
    (void)heap, (void)area, (void)unused;
    uintptr_t start = (uintptr_t)space;
    for (uintptr_t block = start; block && block - start < bytes; block += block & -block) {
        if (!wrapper_skips_free((void *)block))
            recorder_freeing((void *)block);
    }
    return true;
}

static ALWAYS_INLINE void entry_free_heap(const struct entry_call *call)
{
    bool (*visit)(uintptr_t, bool, __typeof__(entry_free_listed) *, void *) =
        call->heap_visitor ? call->heap_visitor
                           : symbols_find_in((void *)call->function, ENTRY_HEAP_VISITOR);
    uintptr_t heap = entry_argument(call, 'h', 0);
    if (visit && heap && wrapper_is_tracking())
        IN_ALLOCATOR(true, visit(heap, true, entry_free_listed, NULL));
}

static ALWAYS_INLINE void *entry_wrap(const struct entry_call *call)
{
    void *block = (void *)entry_argument(call, 'p', 0);
    switch (call->shape) {
    case ENTRY_ALLOCATE:
        return entry_wrap_allocation(call);
    case ENTRY_NEW:
        return wrapper_allocated_unmarked(entry_pass_on(call), entry_bytes(call),
                                          entry_caller(call));
    case ENTRY_TEXT:
        return entry_wrap_text(call);
    case ENTRY_STATUS:
        return (void *)(intptr_t)entry_wrap_status(call);
    case ENTRY_MOVE:
        RETURN_REALLOCATION(true, block, entry_bytes(call), entry_pass_on(call),
                            entry_caller(call));
    case ENTRY_RESIZE:
        return (void *)entry_wrap_resize(call, block);
    case ENTRY_FREE:
        return entry_wrap_free(call, block);
    case ENTRY_DESTROY:
        entry_free_heap(call);
        return entry_pass_on(call);
    }
    __builtin_unreachable();
}
