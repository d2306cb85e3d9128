/* A run in phases: a lasting table, one large block, a ring beside a leak, and a last block. */
#include "testing.h"

#include <pthread.h>
#include <unistd.h>

enum { RING_BLOCKS = 200 };

SITE void *allocate(size_t bytes)
{
    return keep(malloc(bytes));
}

SITE void load_table(void)
{
    for (int i = 0; i < 1000; i++)
        keep(allocate(2048));
}

SITE void leak(void)
{
    keep(allocate(1000));
}

SITE void hold_large(void)
{
    void *block = keep(malloc(32 << 20));
    usleep(60000);
    free(block);
}

SITE void *turn_ring(void *unused)
{
    static void *ring[RING_BLOCKS];
    pthread_setname_np(pthread_self(), "ring");
    for (int i = 0; i < 40000; i++) {
        free(ring[i % RING_BLOCKS]);
        ring[i % RING_BLOCKS] = keep(malloc(4000 + i % 7 * 1000));
        if (i % 40 == 0)
            leak();
        if (i % 200 == 0)
            usleep(1000);
    }
    for (int i = 0; i < RING_BLOCKS; i++)
        free(ring[i]);
    return unused;
}

SITE void keep_last(void)
{
    keep(malloc(8 << 20));
}

int main(void)
{
    load_table();
    usleep(60000);
    hold_large();
    usleep(60000);
    pthread_t thread;
    pthread_create(&thread, NULL, turn_ring, NULL);
    pthread_join(thread, NULL);
    keep_last();
    usleep(60000);
}
