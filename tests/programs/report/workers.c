/* Threads that free each other's blocks, and threads that share a stack. */
#include "testing.h"

#include <pthread.h>
#include <sys/prctl.h>

static void *messages[1000];

SITE static void *produce(void *name)
{
    prctl(PR_SET_NAME, name);
    for (int i = 0; i < 1000; i++)
        messages[i] = keep(malloc(500));
    return NULL;
}

SITE static void *consume(void *name)
{
    prctl(PR_SET_NAME, name);
    for (int i = 0; i < 600; i++)
        free(messages[i]);
    return NULL;
}

SITE static void *work(void *name)
{
    prctl(PR_SET_NAME, name);
    free(keep(malloc(1 << 20)));
    keep(malloc(100));
    return NULL;
}

static void run_thread(void *(*function)(void *), char *name)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, name) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

int main(int count, char **words)
{
    run_thread(produce, count > 1 ? words[1] : "producer");
    run_thread(consume, "consumer");
    run_thread(work, "worker-1");
    run_thread(work, "worker-2");
    return 0;
}
