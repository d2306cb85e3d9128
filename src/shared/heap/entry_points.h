/* The functions by which programs call allocators. The preload, the agent and the patches of
 * allocators inside a program are all made from these tables.
 *
 * A row has a shape, a name and a signature. Every argument is a word, and the signature has one
 * letter for each:
 *
 *     n  the size                        p  the block
 *     c  a count that multiplies n       r  where the new block is stored
 *     a  the alignment                   s  a string to copy
 *     f  jemalloc's flags                b  a buffer that is used instead of a block, or NULL
 *     h  one of mimalloc's heaps         -  anything else */
#pragma once

#include <stdbool.h>
#include <string.h>

enum entry_shape {
    ENTRY_ALLOCATE, /* Returns a new block. */
    ENTRY_NEW,      /* The same, but may throw. */
    ENTRY_TEXT,     /* Returns a new block that holds a string. */
    ENTRY_STATUS,   /* Returns 0 and stores a new block in *r. */
    ENTRY_MOVE,     /* Returns the block that replaces p. */
    ENTRY_RESIZE,   /* Resizes p in place, and returns its usable size. */
    ENTRY_FREE,     /* Frees p. */
    ENTRY_DESTROY,  /* Frees every block of the heap h. */
};

enum { ENTRY_MOST_ARGUMENTS = 6 };

/* Whether the arguments that a wrapper reads are in the same places. */
static inline bool entry_signatures_agree(const char *first, const char *second)
{
    for (const char *letter = "ncprb"; *letter; letter++) {
        const char *in_first = strchr(first, *letter), *in_second = strchr(second, *letter);
        if ((in_first ? in_first - first : -1) != (in_second ? in_second - second : -1))
            return false;
    }
    return true;
}

/* The function that lists the blocks which an ENTRY_DESTROY is about to free. */
#define ENTRY_HEAP_VISITOR "mi_heap_visit_blocks"

/* clang-format off */
#define STANDARD_ENTRY_POINTS(X, prefix)                                                           \
    X(ALLOCATE, prefix##malloc, "n")                                                               \
    X(ALLOCATE, prefix##calloc, "cn")                                                              \
    X(ALLOCATE, prefix##aligned_alloc, "an")                                                       \
    X(ALLOCATE, prefix##memalign, "an")                                                            \
    X(ALLOCATE, prefix##valloc, "n")                                                               \
    X(ALLOCATE, prefix##pvalloc, "n")                                                              \
    X(STATUS, prefix##posix_memalign, "ran")                                                       \
    X(MOVE, prefix##realloc, "pn")                                                                 \
    X(FREE, prefix##free, "p")

/* libc's own versions of these end in malloc or free. Those of other allocators need not. */
#define DERIVED_ENTRY_POINTS(X, prefix)                                                            \
    X(TEXT, prefix##strdup, "s")                                                                   \
    X(TEXT, prefix##strndup, "sn")                                                                 \
    X(MOVE, prefix##reallocf, "pn")                                                                \
    X(FREE, prefix##cfree, "p")                                                                    \
    X(FREE, prefix##free_sized, "p-")                                                              \
    X(FREE, prefix##free_aligned_sized, "p--")

#define JEMALLOC_ENTRY_POINTS(X)                                                                   \
    X(ALLOCATE, mallocx, "nf")                                                                     \
    X(MOVE, rallocx, "pnf")                                                                        \
    X(RESIZE, xallocx, "pn-f")                                                                     \
    X(FREE, dallocx, "pf")                                                                         \
    X(FREE, sdallocx, "p-f")

#define TCMALLOC_OPERATORS(X, form)                                                                \
    X(NEW, tc_new##form, "n")                                                                      \
    X(NEW, tc_new##form##_nothrow, "n-")                                                           \
    X(NEW, tc_new##form##_aligned, "na")                                                           \
    X(NEW, tc_new##form##_aligned_nothrow, "na-")                                                  \
    X(FREE, tc_delete##form, "p")                                                                  \
    X(FREE, tc_delete##form##_sized, "p-")                                                         \
    X(FREE, tc_delete##form##_nothrow, "p-")                                                       \
    X(FREE, tc_delete##form##_aligned, "p-")                                                       \
    X(FREE, tc_delete##form##_sized_aligned, "p--")                                                \
    X(FREE, tc_delete##form##_aligned_nothrow, "p--")

#define TCMALLOC_ENTRY_POINTS(X)                                                                   \
    STANDARD_ENTRY_POINTS(X, tc_)                                                                  \
    X(ALLOCATE, tc_malloc_skip_new_handler, "n")                                                   \
    X(FREE, tc_cfree, "p")                                                                         \
    X(FREE, tc_free_sized, "p-")                                                                   \
    X(FREE, tc_free_aligned_sized, "p--")                                                          \
    TCMALLOC_OPERATORS(X, )                                                                        \
    TCMALLOC_OPERATORS(X, array)

/* Each of these also has a form for an alignment, and one for an alignment at an offset. */
#define MIMALLOC_ALIGNED_FORMS(X, shape, name, signature)                                          \
    X(shape, name##_aligned, signature "a")                                                        \
    X(shape, name##_aligned_at, signature "a-")

/* These exist for the default heap, and with a first argument for any other. */
#define MIMALLOC_HEAP_FORMS(X, prefix, heap)                                                       \
    X(ALLOCATE, prefix##zalloc, heap "n")                                                          \
    X(ALLOCATE, prefix##mallocn, heap "cn")                                                        \
    X(ALLOCATE, prefix##malloc_small, heap "n")                                                    \
    X(ALLOCATE, prefix##zalloc_small, heap "n")                                                    \
    X(TEXT, prefix##strdup, heap "s")                                                              \
    X(TEXT, prefix##strndup, heap "sn")                                                            \
    X(TEXT, prefix##realpath, heap "-b")                                                           \
    X(MOVE, prefix##reallocn, heap "pcn")                                                          \
    X(MOVE, prefix##reallocf, heap "pn")                                                           \
    X(MOVE, prefix##rezalloc, heap "pn")                                                           \
    X(MOVE, prefix##recalloc, heap "pcn")                                                          \
    MIMALLOC_ALIGNED_FORMS(X, ALLOCATE, prefix##malloc, heap "n")                                  \
    MIMALLOC_ALIGNED_FORMS(X, ALLOCATE, prefix##zalloc, heap "n")                                  \
    MIMALLOC_ALIGNED_FORMS(X, ALLOCATE, prefix##calloc, heap "cn")                                 \
    MIMALLOC_ALIGNED_FORMS(X, MOVE, prefix##realloc, heap "pn")                                    \
    MIMALLOC_ALIGNED_FORMS(X, MOVE, prefix##rezalloc, heap "pn")                                   \
    MIMALLOC_ALIGNED_FORMS(X, MOVE, prefix##recalloc, heap "pcn")

#define MIMALLOC_ENTRY_POINTS(X)                                                                   \
    STANDARD_ENTRY_POINTS(X, mi_)                                                                  \
    MIMALLOC_HEAP_FORMS(X, mi_, "")                                                                \
    MIMALLOC_HEAP_FORMS(X, mi_heap_, "h")                                                          \
    X(ALLOCATE, mi_heap_malloc, "hn")                                                              \
    X(ALLOCATE, mi_heap_calloc, "hcn")                                                             \
    X(MOVE, mi_heap_realloc, "hpn")                                                                \
    X(NEW, mi_heap_alloc_new, "hn")                                                                \
    X(NEW, mi_heap_alloc_new_n, "hcn")                                                             \
    X(DESTROY, mi_heap_destroy, "h")                                                               \
    X(ALLOCATE, mi_theap_malloc, "hn")                                                             \
    X(ALLOCATE, mi_theap_zalloc, "hn")                                                             \
    X(ALLOCATE, mi_theap_calloc, "hcn")                                                            \
    X(ALLOCATE, mi_theap_malloc_small, "hn")                                                       \
    X(ALLOCATE, mi_theap_zalloc_small, "hn")                                                       \
    X(ALLOCATE, mi_theap_malloc_aligned, "hna")                                                    \
    X(MOVE, mi_theap_realloc, "hpn")                                                               \
    X(ALLOCATE, mi_umalloc, "n-")                                                                  \
    X(ALLOCATE, mi_umalloc_small, "n-")                                                            \
    X(ALLOCATE, mi_umalloc_aligned, "na-")                                                         \
    X(ALLOCATE, mi_uzalloc_aligned, "na-")                                                         \
    X(ALLOCATE, mi_ucalloc, "cn-")                                                                 \
    X(MOVE, mi_urealloc, "pn--")                                                                   \
    X(FREE, mi_ufree, "p-")                                                                        \
    X(TEXT, mi_mbsdup, "s")                                                                        \
    X(MOVE, mi_expand, "pn")                                                                       \
    X(MOVE, mi_reallocarray, "pcn")                                                                \
    X(MOVE, mi_aligned_recalloc, "pcna")                                                           \
    X(MOVE, mi_aligned_offset_recalloc, "pcna-")                                                   \
    X(MOVE, mi_new_realloc, "pn")                                                                  \
    X(MOVE, mi_new_reallocn, "pcn")                                                                \
    X(NEW, mi_new, "n")                                                                            \
    X(NEW, mi_new_nothrow, "n")                                                                    \
    X(NEW, mi_new_n, "cn")                                                                         \
    X(NEW, mi_new_aligned, "na")                                                                   \
    X(NEW, mi_new_aligned_nothrow, "na")                                                           \
    X(FREE, mi_cfree, "p")                                                                         \
    X(FREE, mi_free_small, "p")                                                                    \
    X(FREE, mi_free_size, "p-")                                                                    \
    X(FREE, mi_free_aligned, "p-")                                                                 \
    X(FREE, mi_free_size_aligned, "p--")

/* What the preload and the agent wrap by name, beyond the standard functions and C++'s operators. */
#define EXPORTED_ENTRY_POINTS(X)                                                                   \
    DERIVED_ENTRY_POINTS(X, )                                                                      \
    JEMALLOC_ENTRY_POINTS(X)                                                                       \
    TCMALLOC_ENTRY_POINTS(X)                                                                       \
    MIMALLOC_ENTRY_POINTS(X)
/* clang-format on */
