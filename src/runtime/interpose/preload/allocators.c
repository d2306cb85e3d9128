/* The entry points that jemalloc, tcmalloc and mimalloc have beyond the malloc family.
 *
 * They are tracked when the allocator was there at the start. Otherwise they are withdrawn, and the
 * malloc family stands in for a library that has a weak reference to one. */
#include "runtime/interpose/common/entry_points.h"
#include "runtime/interpose/common/hooks.h"
#include "runtime/loader/exports.h"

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
    /* Its allocator is the next malloc, through which a `new` is tried with no risk of a throw. */
    bool serves_malloc;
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
        if (!symbol.address)
            exports_note_unbacked(next->name);
        /* An earlier module that calls ours is another copy of these hooks. */
        else if (symbol.module != symbols_find_first(next->name).module)
            next->address = symbol.address;
        next->serves_malloc = symbol.module == hooks.allocator;
    }
}

/* Declares `real`, and returns `stand_in` if there is none. */
#define FIND_REAL(name, stand_in)                                                                  \
    hooks_ensure_started();                                                                        \
    const struct entry_point *next = &entry_points[ID_##name];                                     \
    __typeof__(name) *real = next->address;                                                        \
    if (UNLIKELY(!real))                                                                           \
        return stand_in;

#define RESULT_ALLOCATE void *
#define BODY_ALLOCATE(name, arguments, bytes, stand_in)                                            \
    FIND_REAL(name, stand_in)                                                                      \
    RETURN_ALLOCATION(true, bytes, real arguments);

#define RESULT_MOVE void *
#define BODY_MOVE(name, arguments, bytes, stand_in)                                                \
    FIND_REAL(name, stand_in)                                                                      \
    RETURN_REALLOCATION(true, p, bytes, real arguments);

#define RESULT_STATUS int
#define BODY_STATUS(name, arguments, bytes, stand_in)                                              \
    FIND_REAL(name, stand_in)                                                                      \
    RETURN_MEMALIGN_STATUS(true, r, bytes, real arguments);

#define RESULT_FREE void
#define BODY_FREE(name, arguments, ...)                                                            \
    FIND_REAL(name, free(p))                                                                       \
    PASS_FREE_ON(true, p, real arguments);

#define RESULT_NEW void *
#define BODY_NEW(name, arguments, bytes, alignment)                                                \
    FIND_REAL(name, fresh(bytes, alignment, false))                                                \
    void *block = NULL;                                                                            \
    if (next->serves_malloc && hooks_are_tracking())                                               \
        IN_ALLOCATOR(true, block = hooks_try_new(bytes, alignment));                               \
    if (block)                                                                                     \
        return hooks_allocated(block, bytes, CALLER());                                            \
    return hooks_maybe_counted(real arguments, bytes, CALLER());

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
    FIND_REAL(xallocx, malloc_usable_size(block))
    if (!hooks_are_tracking())
        return real(block, bytes, extra, flags);
    struct move move;
    size_t usable_bytes;
    tracker_move_begin(block, &move);
    IN_ALLOCATOR(true, usable_bytes = real(block, bytes, extra, flags));
    tracker_move_end(&move, usable_bytes < bytes ? NULL : block, bytes, &CALLER(), KNOWN_IS_STALE);
    return usable_bytes;
}
