/* The entry points of jemalloc, tcmalloc and mimalloc, for the preload and for the agent. */
#pragma once

/* A row has the shape, the name, the parameters, the arguments, the size, and the fallback: what
 * the preload does if no allocator has the function. A NEW has its alignment there instead.
 *
 *     ALLOCATE  returns a new block
 *     NEW       the same, but may throw
 *     STATUS    returns 0 and stores a new block in *r
 *     MOVE      returns the block that replaces p
 *     RESIZE    resizes p in place, and returns its usable size
 *     FREE      frees p */
#define ENTRY_POINTS(X)                                                                            \
    X(ALLOCATE, mallocx, (size_t n, int f), (n, f), n,                                             \
      allocate_aligned(n, alignment_in(f), f &JE_ZERO))                                            \
    X(MOVE, rallocx, (void *p, size_t n, int f), (p, n, f), n,                                     \
      move_aligned(p, n, alignment_in(f), f &JE_ZERO))                                             \
    X(RESIZE, xallocx, (void *p, size_t n, size_t extra, int f), (p, n, extra, f), n,              \
      malloc_usable_size(p))                                                                       \
    X(FREE, dallocx, (void *p, int f), (p, f), , free(p))                                          \
    X(FREE, sdallocx, (void *p, size_t n, int f), (p, n, f), , free(p))                            \
    X(FREE, free_sized, (void *p, size_t n), (p, n), , free(p))                                    \
    X(FREE, free_aligned_sized, (void *p, size_t a, size_t n), (p, a, n), , free(p))               \
    STANDARD_ENTRY_POINTS(X, tc_)                                                                  \
    X(ALLOCATE, tc_malloc_skip_new_handler, (size_t n), (n), n, malloc(n))                         \
    X(FREE, tc_free_sized, (void *p, size_t n), (p, n), , free(p))                                 \
    TCMALLOC_OPERATORS(X, )                                                                        \
    TCMALLOC_OPERATORS(X, array)                                                                   \
    STANDARD_ENTRY_POINTS(X, mi_)                                                                  \
    X(ALLOCATE, mi_malloc_small, (size_t n), (n), n, malloc(n))                                    \
    X(ALLOCATE, mi_zalloc, (size_t n), (n), n, calloc(1, n))                                       \
    X(ALLOCATE, mi_zalloc_small, (size_t n), (n), n, calloc(1, n))                                 \
    X(ALLOCATE, mi_mallocn, (size_t c, size_t n), (c, n), wrapper_product(c, n), calloc(c, n))     \
    X(ALLOCATE, mi_aligned_alloc, (size_t a, size_t n), (a, n), n, memalign(a, n))                 \
    X(ALLOCATE, mi_malloc_aligned, (size_t n, size_t a), (n, a), n, memalign(a, n))                \
    X(ALLOCATE, mi_zalloc_aligned, (size_t n, size_t a), (n, a), n, allocate_aligned(n, a, true))  \
    X(ALLOCATE, mi_calloc_aligned, (size_t c, size_t n, size_t a), (c, n, a),                      \
      wrapper_product(c, n), allocate_aligned(wrapper_product(c, n), a, true))                     \
    X(ALLOCATE, mi_strdup, (const char *s), (s), s ? strlen(s) + 1 : 0, strdup(s))                 \
    X(ALLOCATE, mi_strndup, (const char *s, size_t n), (s, n), s ? strnlen(s, n) + 1 : 0,          \
      strndup(s, n))                                                                               \
    X(MOVE, mi_reallocn, (void *p, size_t c, size_t n), (p, c, n), wrapper_product(c, n),          \
      reallocarray(p, c, n))                                                                       \
    X(MOVE, mi_reallocarray, (void *p, size_t c, size_t n), (p, c, n), wrapper_product(c, n),      \
      reallocarray(p, c, n))                                                                       \
    X(MOVE, mi_rezalloc, (void *p, size_t n), (p, n), n, move_aligned(p, n, 1, true))              \
    X(MOVE, mi_recalloc, (void *p, size_t c, size_t n), (p, c, n), wrapper_product(c, n),          \
      move_aligned(p, wrapper_product(c, n), 1, true))                                             \
    X(MOVE, mi_realloc_aligned, (void *p, size_t n, size_t a), (p, n, a), n,                       \
      move_aligned(p, n, a, false))                                                                \
    X(MOVE, mi_rezalloc_aligned, (void *p, size_t n, size_t a), (p, n, a), n,                      \
      move_aligned(p, n, a, true))                                                                 \
    X(MOVE, mi_recalloc_aligned, (void *p, size_t c, size_t n, size_t a), (p, c, n, a),            \
      wrapper_product(c, n), move_aligned(p, wrapper_product(c, n), a, true))                      \
    X(MOVE, mi_reallocf, (void *p, size_t n), (p, n), n, realloc(p, n))                            \
    X(NEW, mi_new, (size_t n), (n), n, 0)                                                          \
    X(NEW, mi_new_nothrow, (size_t n), (n), n, 0)                                                  \
    X(NEW, mi_new_n, (size_t c, size_t n), (c, n), wrapper_product(c, n), 0)                       \
    X(NEW, mi_new_aligned, (size_t n, size_t a), (n, a), n, a)                                     \
    X(NEW, mi_new_aligned_nothrow, (size_t n, size_t a), (n, a), n, a)                             \
    X(FREE, mi_free_size, (void *p, size_t n), (p, n), , free(p))                                  \
    X(FREE, mi_free_aligned, (void *p, size_t a), (p, a), , free(p))                               \
    X(FREE, mi_free_size_aligned, (void *p, size_t n, size_t a), (p, n, a), , free(p))

#define TCMALLOC_OPERATORS(X, form)                                                                \
    X(NEW, tc_new##form, (size_t n), (n), n, 0)                                                    \
    X(NEW, tc_new##form##_nothrow, (size_t n, const void *t), (n, t), n, 0)                        \
    X(NEW, tc_new##form##_aligned, (size_t n, size_t a), (n, a), n, a)                             \
    X(NEW, tc_new##form##_aligned_nothrow, (size_t n, size_t a, const void *t), (n, a, t), n, a)   \
    X(FREE, tc_delete##form, (void *p), (p), , free(p))                                            \
    X(FREE, tc_delete##form##_sized, (void *p, size_t n), (p, n), , free(p))                       \
    X(FREE, tc_delete##form##_nothrow, (void *p, const void *t), (p, t), , free(p))                \
    X(FREE, tc_delete##form##_aligned, (void *p, size_t a), (p, a), , free(p))                     \
    X(FREE, tc_delete##form##_sized_aligned, (void *p, size_t n, size_t a), (p, n, a), , free(p))  \
    X(FREE, tc_delete##form##_aligned_nothrow, (void *p, size_t a, const void *t), (p, a, t), ,    \
      free(p))

#define STANDARD_ENTRY_POINTS(X, prefix)                                                           \
    X(ALLOCATE, prefix##malloc, (size_t n), (n), n, malloc(n))                                     \
    X(ALLOCATE, prefix##calloc, (size_t c, size_t n), (c, n), wrapper_product(c, n), calloc(c, n)) \
    X(ALLOCATE, prefix##memalign, (size_t a, size_t n), (a, n), n, memalign(a, n))                 \
    X(ALLOCATE, prefix##valloc, (size_t n), (n), n, valloc(n))                                     \
    X(ALLOCATE, prefix##pvalloc, (size_t n), (n), n, pvalloc(n))                                   \
    X(STATUS, prefix##posix_memalign, (void **r, size_t a, size_t n), (r, a, n), n,                \
      posix_memalign(r, a, n))                                                                     \
    X(MOVE, prefix##realloc, (void *p, size_t n), (p, n), n, realloc(p, n))                        \
    X(FREE, prefix##free, (void *p), (p), , free(p))                                               \
    X(FREE, prefix##cfree, (void *p), (p), , free(p))
