/* The program behind the stored profiles. Its figures are stated in tests/e2e/test_samples.py. */
#include "testing.h"

#include <pthread.h>

static inline __attribute__((always_inline)) void *make_entry(void)
{
    return keep(malloc(100));
}

SITE static void leak(void)
{
    for (int i = 0; i < 30; i++)
        keep(make_entry());
}

SITE static void spike(void)
{
    void *blocks[4];
    for (int i = 0; i < 4; i++)
        blocks[i] = keep(malloc(1 << 20));
    for (int i = 0; i < 4; i++)
        free(blocks[i]);
}

SITE static void *work(void *handed_over)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int i = 0; i < 1000; i++)
        free(keep(malloc(64)));
    keep(malloc(5000));
    free(handed_over);
    return NULL;
}

SITE static void *hand_over(void)
{
    return keep(malloc(700));
}

int main(void)
{
    pthread_t worker;
    REQUIRE(pthread_create(&worker, NULL, work, hand_over()) == 0);
    REQUIRE(pthread_join(worker, NULL) == 0);
    leak();
    spike();
    return 0;
}
