/* A program with an allocator of its own, which no preload can come before. */
#include "testing.h"

#include <string.h>

static _Alignas(16) char arena[1 << 20];
static size_t used_bytes;

static void *take(size_t bytes)
{
    void *block = arena + used_bytes;
    used_bytes += (bytes + 15) & ~(size_t)15;
    return block;
}

void *malloc(size_t bytes)
{
    return take(bytes);
}

void *calloc(size_t count, size_t bytes)
{
    return take(count * bytes);
}

void free(void *block)
{
    (void)block;
}

int main(void)
{
    puts(keep(strdup("done")));
    return 0;
}
