/* Functions that gcc clones and splits. Each keeps one block, whose size tells it. */
#include "testing.h"

static volatile int always = 1;

__attribute__((noinline)) static void *specialized(size_t bytes, int unused)
{
    return keep(malloc(bytes + (unused ? 0 : 1000)));
}

__attribute__((cold)) SITE static void rarely(void)
{
    keep(NULL);
}

SITE static void with_cold_part(void)
{
    if (always) {
        rarely();
        keep(malloc(1002));
        rarely();
    }
    keep(NULL);
}

int main(void)
{
    keep(specialized(1001, 1));
    with_cold_part();
    return 0;
}
