/* The entry points that jemalloc, tcmalloc and mimalloc have beyond the malloc family.
 *
 * They are tracked when the allocator was there at the start. If it came with a later dlopen, calls
 * are only passed on. A host may also probe for a name and find ours alone; then the malloc family
 * stands in. */
#include "hooks/entry_points.h"
#include "hooks/hooks.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum { JE_ALIGNMENT_MASK = 0x3f, JE_ZERO = 0x40 };

static size_t alignment_in(int jemalloc_flags)
{
    return (size_t)1 << (jemalloc_flags & JE_ALIGNMENT_MASK);
}

static void *fresh(size_t bytes, size_t alignment, bool is_zeroed)
{
    void *block = memalign(alignment, bytes);
    return block && is_zeroed ? memset(block, 0, malloc_usable_size(block)) : block;
}

static void *moved(void *old, size_t bytes, size_t alignment, bool is_zeroed)
{
    void *block = fresh(bytes, alignment, is_zeroed);
    if (block && old) {
        size_t old_bytes = malloc_usable_size(old);
        memcpy(block, old, old_bytes < bytes ? old_bytes : bytes);
        free(old);
    }
    return block;
}

struct entry_point {
    const char *name;
    void *address;
    void *late_hint;
    /* The allocator's own plain malloc, by which a `new` is tried without the risk of a throw. */
    void *(*malloc)(size_t);
};

enum entry_point_id {
#define ID(shape, name, ...) ID_##name,
    ENTRY_POINTS(ID) ID_xallocx,
    ENTRY_POINT_COUNT
#undef ID
};

static struct entry_point entry_points[ENTRY_POINT_COUNT] = {
#define ENTRY(shape, symbol, ...) {.name = #symbol},
    ENTRY_POINTS(ENTRY){.name = "xallocx"},
#undef ENTRY
};

void allocator_hooks_resolve(void)
{
    for (struct entry_point *next = entry_points; next < entry_points + ENTRY_POINT_COUNT; next++) {
        struct symbol symbol = symbols_find_next(next->name);
        next->address = symbol.address;
        next->malloc =
            symbols_find_in(symbol.module, next->name[0] == 'm' ? "mi_malloc" : "tc_malloc");
    }
}

/* Declares `real`, and returns `untracked` if the allocator was not there at the start. */
#define FIND_REAL(name, untracked)                                                                 \
    hooks_ensure_started();                                                                        \
    struct entry_point *next = &entry_points[ID_##name];                                           \
    __typeof__(name) *real = next->address;                                                        \
    if (UNLIKELY(!real)) {                                                                         \
        real = symbols_find_late(#name, __builtin_return_address(0), &next->late_hint);            \
        return untracked;                                                                          \
    }

#define RESULT_ALLOCATE void *
#define BODY_ALLOCATE(name, arguments, bytes, stand_in)                                            \
    FIND_REAL(name, real ? real arguments : (stand_in))                                            \
    RETURN_ALLOCATION(true, bytes, real arguments);

#define RESULT_MOVE void *
#define BODY_MOVE(name, arguments, bytes, stand_in)                                                \
    FIND_REAL(name, real ? real arguments : (stand_in))                                            \
    RETURN_REALLOCATION(true, p, bytes, real arguments);

#define RESULT_STATUS int
#define BODY_STATUS(name, arguments, bytes, stand_in)                                              \
    FIND_REAL(name, real ? real arguments : (stand_in))                                            \
    RETURN_MEMALIGN_STATUS(true, r, bytes, real arguments);

#define RESULT_FREE void
#define BODY_FREE(name, arguments, ...)                                                            \
    FIND_REAL(name, real ? real arguments : free(p))                                               \
    PASS_FREE_ON(true, p, real arguments);

#define RESULT_NEW void *
#define BODY_NEW(name, arguments, bytes, stand_in)                                                 \
    FIND_REAL(name, real ? real arguments : (stand_in))                                            \
    void *block = NULL;                                                                            \
    if (next->malloc && hooks_are_tracking())                                                      \
        IN_ALLOCATOR(true, block = next->malloc(bytes));                                           \
    return block ? hooks_allocated(block, bytes, CALLER()) : real arguments;

#define DEFINE(shape, name, parameters, ...)                                                       \
    EXPORTED __attribute__((weak)) RESULT_##shape name parameters;                                 \
    RESULT_##shape name parameters                                                                 \
    {                                                                                              \
        BODY_##shape(name, __VA_ARGS__)                                                            \
    }

ENTRY_POINTS(DEFINE)

/* Resizes in place, and returns the usable size, which is below `bytes` on failure. */
EXPORTED __attribute__((weak)) size_t xallocx(void *block, size_t bytes, size_t extra, int flags);
size_t xallocx(void *block, size_t bytes, size_t extra, int flags)
{
    FIND_REAL(xallocx, real ? real(block, bytes, extra, flags) : malloc_usable_size(block))
    if (!hooks_are_tracking())
        return real(block, bytes, extra, flags);
    struct move move;
    size_t usable_bytes;
    tracker_move_begin(block, &move);
    IN_ALLOCATOR(true, usable_bytes = real(block, bytes, extra, flags));
    tracker_move_end(&move, usable_bytes < bytes ? NULL : block, bytes, &CALLER(), KNOWN_IS_STALE);
    return usable_bytes;
}
