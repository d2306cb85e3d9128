/* A leak of 10 kB a millisecond, beside a cache of 32 MB and a sawtooth. With "spread", the leak
 * is a smaller one over so many stacks that none of them stands out. It runs until stdin ends, and
 * says "ready" after two seconds. */
#include "testing.h"

#include <poll.h>
#include <string.h>
#include <time.h>

enum { TEETH_MS = 300 };

SITE static void fill_cache(void)
{
    keep(malloc(1000000));
}

SITE static void leak(void)
{
    keep(malloc(10000));
}

SITE static void leak_from(unsigned path, int depth)
{
    if (!depth)
        keep(malloc(1000));
    else if (path & 1)
        leak_from(path >> 1, depth - 1);
    else
        keep(NULL), leak_from(path >> 1, depth - 1), keep(NULL);
    keep(NULL);
}

SITE static void sawtooth(long tick)
{
    static void *blocks[TEETH_MS];
    if (tick % TEETH_MS == 0)
        for (int i = 0; i < TEETH_MS; i++)
            free(blocks[i]);
    blocks[tick % TEETH_MS] = keep(malloc(20000));
}

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int main(int count, char **words)
{
    int is_spread = count > 1 && strcmp(words[1], "spread") == 0;
    long start = now_ms();
    struct pollfd input = {.fd = 0, .events = POLLIN};
    for (long tick = 0; poll(&input, 1, 1) == 0;) {
        for (; tick < now_ms() - start; tick++) {
            if (tick < 32)
                fill_cache();
            if (is_spread) {
                leak_from(tick, 12);
            } else {
                leak();
                sawtooth(tick);
            }
            if (tick == 2000)
                REQUIRE(write(1, "ready\n", 6) == 6);
        }
    }
    return 0;
}
