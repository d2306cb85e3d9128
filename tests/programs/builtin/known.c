/* Known answers for an allocator that is built in.
 *
 *     known              works once
 *     known wait [N]     works after each line of input, while N threads allocate all the time
 *     known fork         works in a child too
 *     known open LIBRARY works inside a library that is built from this file, twice
 *     known open-later LIBRARY does the same, and waits for a line at each step */
#include "builtin/prefix.h"
#include "hazards/hazards.h"

#include <dlfcn.h>

static SITE void kept(void)
{
    for (int i = 0; i < 10; i++)
        REQUIRE(keep(OWN(malloc)(1000)));
}

static SITE void zeroed(void)
{
    char *block = keep(OWN(calloc)(5, 400));
    REQUIRE(!block[0] && !block[1999]);
}

static SITE void grown(void)
{
    char *block = memset(keep(OWN(realloc)(NULL, 100)), 'x', 100);
    block = keep(OWN(realloc)(block, 3000));
    REQUIRE(block[99] == 'x');
}

static SITE void aligned(void)
{
    void *block;
    REQUIRE(OWN(posix_memalign)(&block, 64, 700) == 0 && is_aligned(keep(block), 64));
}

static SITE void churned(void)
{
    for (int i = 0; i < 1000; i++)
        OWN(free)(keep(OWN(malloc)(200)));
    OWN(free)(keep(NULL));
}

void work(void)
{
    kept();
    zeroed();
    grown();
    aligned();
    churned();
}

#ifdef WORKS_WHEN_LOADED
__attribute__((constructor)) static SITE void constructed(void)
{
    keep(OWN(malloc)(555));
}
#endif

static SITE void *stay_busy(void *seed)
{
    unsigned char *blocks[64] = {0};
    for (uint64_t random = (uintptr_t)seed;;) {
        uint32_t slot = next_random(&random) % 64;
        REQUIRE(!blocks[slot] || *blocks[slot] == slot);
        OWN(free)(blocks[slot]);
        blocks[slot] = keep(OWN(malloc)(1 + next_random(&random) % 500));
        *blocks[slot] = (unsigned char)slot;
    }
    return NULL;
}

static void work_in(const char *path, bool waits)
{
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    if (waits)
        checkpoint();
    ((void (*)(void))dlsym(library, "work"))();
    if (waits)
        checkpoint();
    dlclose(library);
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    if (strcmp(way, "open") == 0 || strcmp(way, "open-later") == 0) {
        bool waits = strcmp(way, "open-later") == 0;
        if (waits)
            checkpoint();
        work_in(argv[2], waits);
        work_in(argv[2], waits);
        return 0;
    }
    for (long i = 0; argc > 2 && i < atol(argv[2]); i++)
        start_thread(stay_busy, (void *)i);
    for (; strcmp(way, "wait") == 0; work())
        checkpoint();
    pid_t child = strcmp(way, "fork") == 0 ? fork() : 0;
    work();
    if (child)
        require_success(child);
    return 0;
}
