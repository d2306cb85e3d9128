/* One thread waits for a condition that never comes, and the other waits for that thread. */
#include <pthread.h>
#include <stdio.h>

static void *wait_for_ever(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    puts("ready");
    fflush(stdout);
    pthread_mutex_lock(&mutex);
    while (pthread_cond_wait(&condition, &mutex) == 0) {
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, wait_for_ever, NULL) || pthread_join(thread, NULL);
}
