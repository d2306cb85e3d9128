/* Keeps 100 bytes for each call, in a function that the compiler's -DNAME names. */
#include <pthread.h>
#include <stdlib.h>

#ifndef NAME
#define NAME in_plugin
#endif

static void *volatile kept;

static __attribute__((noinline)) void *NAME(void *unused)
{
    kept = malloc(100);
    return unused;
}

void enter(void);
void enter(void)
{
#ifdef IN_THREAD
    pthread_t thread;
    pthread_setname_np(pthread_self(), "renamed");
    if (pthread_create(&thread, NULL, NAME, NULL) == 0)
        pthread_join(thread, NULL);
#else
    kept = NAME(NULL);
#endif
}
