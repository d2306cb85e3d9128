/* Forks as many children as its argument says, while eight threads allocate. */
#include "stack_tree.h"

#include <semaphore.h>

enum { THREADS = 8, BLOCKS_PER_FORK = 16 };

DEFINE_SITE(inherited, 3000)
DEFINE_SITE(in_child, 500)

static sem_t may_allocate;
static long child_count;

/* New stacks keep the tracker's tables growing during the forks. */
static void *allocate(void *index)
{
    uint64_t random = (uintptr_t)index;
    for (long i = 0; i < child_count; i++) {
        sem_wait(&may_allocate);
        for (int j = 0; j < BLOCKS_PER_FORK; j++)
            descend(next_random(&random), 8);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    child_count = strtol(argv[1], NULL, 10);
    sem_init(&may_allocate, 0, 0);
    void *block = inherited();
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(allocate, (void *)i);
    for (long i = 0; i < child_count; i++) {
        for (int j = 0; j < THREADS; j++)
            sem_post(&may_allocate);
        pid_t child = fork();
        if (child == 0) {
            in_child();
            free(block);
            _exit(0);
        }
        require_success(child);
    }
    for (int i = 0; i < THREADS; i++)
        join(threads[i]);
}
