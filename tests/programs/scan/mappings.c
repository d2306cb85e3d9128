/* Mappings that are cut, moved and replaced. Each site's comment gives the pages that it keeps. */
#include "testing.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define PAGES(count) ((size_t)(count)*4096)
#define MAPPER(name)                                                                               \
    static SITE char *name(char *fixed, size_t pages)                                              \
    {                                                                                              \
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | (fixed ? MAP_FIXED : 0);                         \
        char *start = mmap(fixed, PAGES(pages), PROT_READ | PROT_WRITE, flags, -1, 0);             \
        REQUIRE(start != MAP_FAILED);                                                              \
        return start;                                                                              \
    }
#define REMAPPER(name)                                                                             \
    static SITE char *name(char *old, size_t old_pages, size_t pages, int flags, char *target)     \
    {                                                                                              \
        char *start = mremap(old, PAGES(old_pages), PAGES(pages), flags, target);                  \
        REQUIRE(start != MAP_FAILED);                                                              \
        return start;                                                                              \
    }

MAPPER(kept)           /* 10 */
MAPPER(unmapped)       /* 0 */
MAPPER(trimmed)        /* 70, in two pieces */
MAPPER(overlaid)       /* 10, in three pieces */
MAPPER(overlay)        /* 6 */
MAPPER(before_growth)  /* 0 */
MAPPER(before_shrink)  /* 0 */
MAPPER(before_move)    /* 12, in two pieces */
MAPPER(target_of_move) /* 22 */
MAPPER(churned)        /* 4 */
MAPPER(in_child)       /* 3, in the child */
MAPPER(at_random)      /* What the program prints. */
REMAPPER(grown)        /* 5000 */
REMAPPER(shrunk)       /* 15 */
REMAPPER(moved)        /* 8 */

static void unmap(char *start, size_t bytes)
{
    REQUIRE(munmap(start, bytes) == 0);
}

static SITE void cut_and_replace(void)
{
    char *start = kept(NULL, 10);
    REQUIRE(munmap(start + 1, PAGES(1)) == -1 && errno == EINVAL);
    REQUIRE(mremap(start, PAGES(10), (size_t)1 << 60, MREMAP_MAYMOVE) == MAP_FAILED);
    REQUIRE(mmap(NULL, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    unmap(unmapped(NULL, 7), PAGES(7));

    start = trimmed(NULL, 100);
    unmap(start, PAGES(10));
    unmap(start + PAGES(95), PAGES(5));
    unmap(start + PAGES(40), PAGES(14) + 1);

    start = overlaid(NULL, 20);
    overlay(start + PAGES(2), 6);
    int file = memfd_create("file", 0);
    REQUIRE(mmap(start + PAGES(12), PAGES(4), PROT_READ, MAP_SHARED | MAP_FIXED, file, 0) ==
            start + PAGES(12));
}

static SITE void remap(void)
{
    grown(before_growth(NULL, 5), 5, 5000, MREMAP_MAYMOVE, NULL);
    shrunk(before_shrink(NULL, 50), 50, 15, 0, NULL);
    moved(before_move(NULL, 20) + PAGES(4), 8, 8, MREMAP_MAYMOVE | MREMAP_FIXED,
          target_of_move(NULL, 30));
}

/* Each thread keeps getting the addresses that another has just given up. */
static void *churn(void *unused)
{
    for (int i = 0; i < 3000; i++)
        unmap(churned(NULL, 1), PAGES(1));
    churned(NULL, 1);
    return unused;
}

static void map_at_random(void)
{
    enum { AREA_PAGES = 8192 };
    static char is_mapped[AREA_PAGES];
    char *area = unmapped(NULL, AREA_PAGES);
    size_t total = 0;
    for (int i = 0; i < 10000; i++) {
        size_t pages = 1 + random() % 8, first = random() % (AREA_PAGES - pages);
        is_mapped[first] = random() % 2;
        memset(&is_mapped[first], is_mapped[first], pages);
        (is_mapped[first] ? at_random : unmapped)(area + PAGES(first), pages);
    }
    for (size_t page = 0; page < AREA_PAGES; page++) {
        total += is_mapped[page];
        if (!is_mapped[page])
            unmap(area + PAGES(page), PAGES(1));
    }
    dprintf(1, "%zu\n", total);
}

static SITE void fill_heap(void)
{
    for (int i = 0; i < 8; i++)
        keep(malloc(32 << 20));
}

int main(void)
{
    pthread_t threads[4];
    cut_and_replace();
    remap();
    map_at_random();
    fill_heap();
    for (int i = 0; i < 4; i++)
        REQUIRE(pthread_create(&threads[i], NULL, churn, NULL) == 0);
    for (int i = 0; i < 4; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);

    char *inherited = unmapped(NULL, 9);
    if (fork() == 0) {
        in_child(NULL, 3);
        unmap(inherited, PAGES(9));
        _exit(0);
    }
    REQUIRE(wait(NULL) > 0);
    unmap(inherited, PAGES(9));
    return 0;
}
