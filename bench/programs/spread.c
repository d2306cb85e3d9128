/* Many distinct stacks, or many threads that are alive at once, each with a block that stays.
 *
 * usage: spread stacks|threads COUNT */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { DEPTH = 24, PAIRS_PER_THREAD = 1000 };

static void *volatile kept;
static pthread_barrier_t all_started;

/* Each bit of the path chooses one of two return addresses. */
static __attribute__((noinline)) void descend(int depth, long path)
{
    if (depth == 0) {
        kept = malloc(24);
    } else if (path >> (depth - 1) & 1) {
        descend(depth - 1, path);
        __asm__ volatile("# one");
    } else {
        descend(depth - 1, path);
        __asm__ volatile("# zero");
    }
}

static void *work(void *unused)
{
    for (int i = 0; i < PAIRS_PER_THREAD; i++) {
        void *volatile block = malloc(24);
        free(block);
    }
    descend(DEPTH, 0);
    pthread_barrier_wait(&all_started);
    return unused;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? atol(argv[2]) : 0;
    if (count < 1)
        return 2;
    if (strcmp(argv[1], "stacks") == 0) {
        for (long path = 0; path < count; path++)
            descend(DEPTH, path);
        return 0;
    }
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 64 << 10);
    pthread_barrier_init(&all_started, NULL, (unsigned)count + 1);
    for (pthread_t id; count > 0; count--) {
        if (pthread_create(&id, &small_stack, work, NULL))
            abort();
    }
    pthread_barrier_wait(&all_started);
    return 0;
}
