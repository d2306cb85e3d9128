/* Threads allocate at ever new stacks and wait to be killed. Each counts what
 * it has done in the file that the argument names, where a kill cannot lose it. */
#include "stack_tree.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { THREADS = 2, MOST_KEPT = 100000 };

DEFINE_SITE(kept, 1000)

static struct {
    volatile int64_t freed_blocks, kept_blocks;
} * progress;

static void *allocate(void *index)
{
    pthread_setname_np(pthread_self(), "worker");
    uint64_t random = (uintptr_t)index;
    for (int i = 0; i < MOST_KEPT; i++) {
        descend(next_random(&random), 9);
        progress[(size_t)index].freed_blocks++;
        kept();
        progress[(size_t)index].kept_blocks++;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    int fd = open(argv[1], O_RDWR);
    progress = mmap(NULL, THREADS * sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(progress != MAP_FAILED && write(1, "ready\n", 6) == 6);
    run_threads(THREADS, allocate);
    pause();
}
