/* Allocates two sizes from each of 32,768 stacks, and then many sizes from one busy stack. */
#include "testing.h"

static volatile int sizes_of_rare = 2, calls_of_busy = 10000;

static SITE void descend(int depth)
{
    if (depth == 0) {
        for (int i = 0; i < sizes_of_rare; i++)
            free(keep(malloc(16U << i)));
        return;
    }
    descend(depth - 1);
    keep(NULL);
    descend(depth - 1);
    keep(NULL);
}

static SITE void busy(void)
{
    for (int i = 0; i < calls_of_busy; i++)
        free(keep(malloc(100000U << i % 2)));
}

int main(void)
{
    descend(15);
    busy();
}
