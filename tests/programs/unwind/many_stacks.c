/* Two threads allocate from 16,384 stacks, more than a memo holds, in an order that jumps about.
 * The calls of `zero` and `one` spell a number, from the outside in, and each stack allocates that
 * number of bytes plus one, six times on each thread. All stacks share 30 outer frames. */
#include "testing.h"

#include <pthread.h>

enum { BITS = 14, SHARED_FRAMES = 30, ROUNDS = 6, STACKS_AT_A_TIME = 1024 };

typedef void step(unsigned number, int bits_left);
static step zero, one;

static inline __attribute__((always_inline)) void go_on(unsigned number, int bits_left)
{
    if (bits_left) {
        (number >> (bits_left - 1) & 1 ? one : zero)(number, bits_left - 1);
    } else {
        void *volatile block = malloc(number + 1);
        free(block);
    }
    __asm__ volatile("");
}

static SITE void zero(unsigned number, int bits_left)
{
    go_on(number, bits_left);
}

static SITE void one(unsigned number, int bits_left)
{
    go_on(number, bits_left);
}

static SITE void descend(int frames)
{
    if (frames)
        descend(frames - 1);
    for (unsigned first = 0; !frames && first < 1 << BITS; first += STACKS_AT_A_TIME) {
        for (unsigned i = 0; i < ROUNDS * STACKS_AT_A_TIME; i++)
            go_on((first + i % STACKS_AT_A_TIME) * 7919 % (1 << BITS), BITS);
    }
    __asm__ volatile("");
}

static void *work(void *unused)
{
    descend(SHARED_FRAMES);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        REQUIRE(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}
