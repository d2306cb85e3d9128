/* Keeps 5,000 bytes under a label, 700 in a pool and a mapping of 1 MiB, and loses 10 blocks of
 * 300 bytes. */
#include "heaptally.h"
#include "testing.h"

#include <sys/mman.h>

static void *volatile kept[2];

static SITE void keep_labelled(void)
{
    REQUIRE(heaptally_label_push("<img src=x onerror=alert(4)>") == 0);
    kept[0] = malloc(5000);
    REQUIRE(heaptally_label_pop() == 0);
}

static SITE void lose_blocks(void)
{
    for (int i = 0; i < 10; i++)
        keep(malloc(300));
}

static SITE void map_arena(void)
{
    kept[1] = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(void)
{
    heaptally_pool *pool;
    lose_blocks();
    keep_labelled();
    map_arena();
    REQUIRE(heaptally_pool_create("<i>arena", &pool) == 0);
    REQUIRE(heaptally_pool_on_alloc(pool, kept[1], 700) == 0);
    return 0;
}
