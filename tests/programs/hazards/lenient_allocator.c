/* An allocator that puts up with any free, and whose functions call each other by their names. */
#include "hazards.h"

void *last_freed;

static _Alignas(16) char heap[1 << 20];
static size_t used_bytes;

void *malloc(size_t bytes)
{
    void *block = heap + used_bytes;
    used_bytes += (bytes / 16 + 1) * 16;
    REQUIRE(used_bytes < sizeof heap);
    return block;
}

void free(void *block)
{
    last_freed = block;
}

void *calloc(size_t count, size_t bytes)
{
    return keep(malloc(count * bytes));
}

void *realloc(void *old, size_t bytes)
{
    void *block = keep(malloc(bytes));
    if (old)
        memmove(block, old, bytes);
    free(old);
    return block;
}
