/* The entry points that jemalloc, tcmalloc and mimalloc have beyond the malloc family.
 *
 * They are tracked when the allocator was there at the start. If it came with a later dlopen, calls
 * are only passed on. A host may also probe for a name and find ours alone; then the malloc family
 * stands in. */
#include "hooks/hooks.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* Each row: the shape, the name, the parameters, the arguments, the size, and the stand-in. */
#define ENTRY_POINTS(X)                                                                            \
    X(ALLOCATE, mallocx, (size_t n, int f), (n, f), n, fresh(n, alignment_in(f), f &JE_ZERO))      \
    X(MOVE, rallocx, (void *p, size_t n, int f), (p, n, f), n,                                     \
      moved(p, n, alignment_in(f), f &JE_ZERO))                                                    \
    X(FREE, dallocx, (void *p, int f), (p, f), , )                                                 \
    X(FREE, sdallocx, (void *p, size_t n, int f), (p, n, f), , )                                   \
    X(FREE, free_sized, (void *p, size_t n), (p, n), , )                                           \
    X(FREE, free_aligned_sized, (void *p, size_t a, size_t n), (p, a, n), , )                      \
    STANDARD_ENTRY_POINTS(X, tc_)                                                                  \
    X(ALLOCATE, tc_malloc_skip_new_handler, (size_t n), (n), n, malloc(n))                         \
    X(FREE, tc_free_sized, (void *p, size_t n), (p, n), , )                                        \
    X(NEW, tc_new, (size_t n), (n), n, malloc(n))                                                  \
    X(NEW, tc_newarray, (size_t n), (n), n, malloc(n))                                             \
    X(FREE, tc_delete, (void *p), (p), , )                                                         \
    X(FREE, tc_deletearray, (void *p), (p), , )                                                    \
    X(FREE, tc_delete_sized, (void *p, size_t n), (p, n), , )                                      \
    X(FREE, tc_deletearray_sized, (void *p, size_t n), (p, n), , )                                 \
    STANDARD_ENTRY_POINTS(X, mi_)                                                                  \
    X(ALLOCATE, mi_malloc_small, (size_t n), (n), n, malloc(n))                                    \
    X(ALLOCATE, mi_zalloc, (size_t n), (n), n, calloc(1, n))                                       \
    X(ALLOCATE, mi_zalloc_small, (size_t n), (n), n, calloc(1, n))                                 \
    X(ALLOCATE, mi_mallocn, (size_t c, size_t n), (c, n), hooks_product(c, n), calloc(c, n))       \
    X(ALLOCATE, mi_aligned_alloc, (size_t a, size_t n), (a, n), n, memalign(a, n))                 \
    X(ALLOCATE, mi_malloc_aligned, (size_t n, size_t a), (n, a), n, memalign(a, n))                \
    X(ALLOCATE, mi_zalloc_aligned, (size_t n, size_t a), (n, a), n, fresh(n, a, true))             \
    X(ALLOCATE, mi_calloc_aligned, (size_t c, size_t n, size_t a), (c, n, a), hooks_product(c, n), \
      fresh(hooks_product(c, n), a, true))                                                         \
    X(ALLOCATE, mi_strdup, (const char *s), (s), s ? strlen(s) + 1 : 0, strdup(s))                 \
    X(ALLOCATE, mi_strndup, (const char *s, size_t n), (s, n), s ? strnlen(s, n) + 1 : 0,          \
      strndup(s, n))                                                                               \
    X(MOVE, mi_reallocn, (void *p, size_t c, size_t n), (p, c, n), hooks_product(c, n),            \
      reallocarray(p, c, n))                                                                       \
    X(MOVE, mi_reallocarray, (void *p, size_t c, size_t n), (p, c, n), hooks_product(c, n),        \
      reallocarray(p, c, n))                                                                       \
    X(MOVE, mi_rezalloc, (void *p, size_t n), (p, n), n, moved(p, n, 1, true))                     \
    X(MOVE, mi_recalloc, (void *p, size_t c, size_t n), (p, c, n), hooks_product(c, n),            \
      moved(p, hooks_product(c, n), 1, true))                                                      \
    X(MOVE, mi_realloc_aligned, (void *p, size_t n, size_t a), (p, n, a), n,                       \
      moved(p, n, a, false))                                                                       \
    X(NEW, mi_new, (size_t n), (n), n, malloc(n))                                                  \
    X(NEW, mi_new_nothrow, (size_t n), (n), n, malloc(n))                                          \
    X(NEW, mi_new_n, (size_t c, size_t n), (c, n), hooks_product(c, n), calloc(c, n))              \
    X(FREE, mi_free_size, (void *p, size_t n), (p, n), , )                                         \
    X(FREE, mi_free_aligned, (void *p, size_t a), (p, a), , )                                      \
    X(FREE, mi_free_size_aligned, (void *p, size_t n, size_t a), (p, n, a), , )

#define STANDARD_ENTRY_POINTS(X, prefix)                                                           \
    X(ALLOCATE, prefix##malloc, (size_t n), (n), n, malloc(n))                                     \
    X(ALLOCATE, prefix##calloc, (size_t c, size_t n), (c, n), hooks_product(c, n), calloc(c, n))   \
    X(ALLOCATE, prefix##memalign, (size_t a, size_t n), (a, n), n, memalign(a, n))                 \
    X(ALLOCATE, prefix##valloc, (size_t n), (n), n, valloc(n))                                     \
    X(ALLOCATE, prefix##pvalloc, (size_t n), (n), n, pvalloc(n))                                   \
    X(STATUS, prefix##posix_memalign, (void **r, size_t a, size_t n), (r, a, n), n,                \
      posix_memalign(r, a, n))                                                                     \
    X(MOVE, prefix##realloc, (void *p, size_t n), (p, n), n, realloc(p, n))                        \
    X(FREE, prefix##free, (void *p), (p), , )                                                      \
    X(FREE, prefix##cfree, (void *p), (p), , )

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
