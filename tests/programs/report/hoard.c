/* Blocks that are lost and blocks that are held, and mappings that are partly given back. */
#include "testing.h"

#include <sys/mman.h>

enum { MEBIBYTE = 1 << 20 };

static void *volatile held;

SITE static void hold(void)
{
    held = malloc(50000);
}

SITE static void lose(void)
{
    for (int i = 0; i < 10; i++)
        keep(malloc(300));
}

SITE static char *map_arena(void)
{
    return keep(mmap(NULL, 8 * MEBIBYTE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

/* Leaves no stale pointer in a register or on the stack. */
SITE static void cover_tracks(void)
{
    char zeros[16384] = {0};
    keep(zeros);
}

int main(void)
{
    lose();
    hold();
    REQUIRE(munmap(map_arena(), 3 * MEBIBYTE) == 0);
    puts("libc keeps a buffer for this");
    cover_tracks();
    return 0;
}
