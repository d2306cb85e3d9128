/* Calls each function of the malloc family, in the usual way and at its edges. It prints what
 * depends on the allocator, for comparison with a run without heaptally. */
#include "hazards.h"

#include <malloc.h>

enum { UNTOUCHED = 1234 };

/* Defines a site that keeps one block and frees another. */
#define DEFINE_USE(name, bytes, alignment, call)                                                   \
    static SITE void name(void)                                                                    \
    {                                                                                              \
        for (int i = 0; i < 2; i++) {                                                              \
            void *block = NULL;                                                                    \
            errno = UNTOUCHED;                                                                     \
            block = keep(call);                                                                    \
            REQUIRE(is_aligned(block, alignment) && malloc_usable_size(block) >= (bytes));         \
            if (i)                                                                                 \
                free(block);                                                                       \
            printf(#name " %d\n", errno);                                                          \
        }                                                                                          \
    }

DEFINE_USE(by_malloc, 101, 16, malloc(101))
DEFINE_USE(by_calloc, 102, 16, calloc(2, 51))
DEFINE_USE(by_realloc, 103, 16, realloc(keep(NULL), 103))
DEFINE_USE(by_reallocarray, 104, 16, reallocarray(NULL, 2, 52))
DEFINE_USE(by_posix_memalign, 105, 256, posix_memalign(&block, 256, 105) ? NULL : block)
DEFINE_USE(by_aligned_alloc, 128, 64, aligned_alloc(64, 128))
DEFINE_USE(by_memalign, 107, 512, memalign(512, 107))
DEFINE_USE(by_valloc, 108, 4096, valloc(108))
DEFINE_USE(by_pvalloc, 4096, 4096, pvalloc(109))

static void portable_calls(void)
{
    puts("start");
    by_malloc();
    by_calloc();
    by_realloc();
    by_reallocarray();
    by_posix_memalign();
    by_aligned_alloc();
    by_memalign();
    by_valloc();
}

/* jemalloc has no pvalloc. */
static void all_calls(void)
{
    portable_calls();
    by_pvalloc();
}

#define SHOW(call)                                                                                 \
    do {                                                                                           \
        errno = UNTOUCHED;                                                                         \
        long result = (long)keep((void *)(long)(call));                                            \
        printf(#call ": %ld, errno %d\n", result > 4096 ? -1 : result, errno);                     \
    } while (0)

DEFINE_SITE(survivor, 300)
DEFINE_SITE(shrunk_to_nothing, 400)

static SITE void failures(void)
{
    char *block = strcpy(survivor(), "intact");
    void *unset = NULL;
    for (size_t less = 0; less < 2; less++) {
        size_t huge = opaque((SIZE_MAX >> less) - less * 4096);
        SHOW(malloc(huge));
        SHOW(calloc(huge, 4));
        SHOW(realloc(keep(block), huge));
        SHOW(reallocarray(keep(block), huge, 4));
        SHOW(posix_memalign(&unset, 64, huge));
        SHOW(memalign(64, huge));
    }
    /* These products wrap around to 0 and to 16. */
    SHOW(calloc(opaque(1ULL << 32), 1ULL << 32));
    SHOW(reallocarray(keep(block), opaque((1ULL << 60) + 1), 16));
    SHOW(posix_memalign(&unset, 3, 100));
    REQUIRE(!unset && strcmp(block, "intact") == 0);
    free(block);
}

static SITE void empty_blocks(void)
{
    SHOW(malloc(0));
    SHOW(calloc(0, 8));
    SHOW(realloc(keep(NULL), 0));
}

static void edges(void)
{
    puts("start");
    failures();
    empty_blocks();
    SHOW(realloc(shrunk_to_nothing(), 0));
    SHOW((free(keep(NULL)), 0));
}

static SITE void *grow_huge(void *block)
{
    return keep(realloc(block, (4ULL << 30) + 2));
}

DEFINE_SITE(huge, (4ULL << 30) + 1)

static void huge_blocks(void)
{
    void *block = huge();
    REQUIRE(block);
    REQUIRE(grow_huge(block));
}

int main(int argc, char **argv)
{
    OFFER_SCENARIO(portable_calls);
    OFFER_SCENARIO(all_calls);
    OFFER_SCENARIO(edges);
    OFFER_SCENARIO(huge_blocks);
    return 2;
}
