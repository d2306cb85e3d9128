/* Until stdin ends, starts threads that allocate at ever new stacks and leave a block each. */
#include "stack_tree.h"

#include <poll.h>

DEFINE_SITE(handed_over, 50000)

static uint64_t round_number;
static void *blocks[200];

static void *allocate(void *index)
{
    uint64_t random = round_number * 2 + (uintptr_t)index;
    void **slot = &blocks[random % COUNT_OF(blocks)];
    free(*slot);
    *slot = handed_over();
    for (int i = 0; i < 20; i++)
        descend(next_random(&random), 6);
    return NULL;
}

int main(void)
{
    REQUIRE(write(1, "ready\n", 6) == 6);
    for (; poll(&(struct pollfd){.fd = 0}, 1, round_number % 4 == 0) == 0; round_number++)
        run_threads(2, allocate);
}
