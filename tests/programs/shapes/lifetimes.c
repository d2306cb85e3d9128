/* Blocks that are freed at once, blocks that outlive a sleep of 150 ms, and blocks that stay. */
#include "testing.h"

enum { BLOCKS = 20000 };

static void *held[BLOCKS];

SITE void brief(void)
{
    for (int i = 0; i < BLOCKS; i++)
        free(keep(malloc(2000)));
}

SITE void lasting(void)
{
    for (int i = 0; i < BLOCKS; i++)
        held[i] = keep(malloc(1000));
}

SITE void never_freed(void)
{
    keep(malloc(4 << 20));
}

int main(void)
{
    never_freed();
    lasting();
    brief();
    usleep(150000);
    for (int i = 0; i < BLOCKS; i++)
        free(held[i]);
}
