/* The same allocations on every run, in mixes of sizes that have fooled other samplers. */
#include "testing.h"

static SITE void one_reused_address(void)
{
    for (int i = 0; i < 40000; i++)
        free(keep(malloc(100)));
}

static SITE void tiny_between_large(void)
{
    keep(malloc(8));
}

static SITE void large_between_tiny(void)
{
    free(keep(malloc(3000)));
}

static SITE void empty(void)
{
    keep(malloc(0));
}

static SITE void near_the_interval(int i)
{
    void *block = keep(calloc(1, 256 + (size_t)i * 37 % 2048));
    if (i % 3)
        free(block);
}

static SITE void growing(void)
{
    void *block = NULL;
    for (size_t bytes = 16; bytes <= 4096; bytes *= 2)
        block = keep(realloc(block, bytes));
}

int main(void)
{
    one_reused_address();
    for (int i = 0; i < 60000; i++) {
        empty();
        if (i % 4 == 0) {
            tiny_between_large();
            large_between_tiny();
        }
        if (i % 50 == 0) {
            near_the_interval(i / 50);
            growing();
        }
    }
    return 0;
}
