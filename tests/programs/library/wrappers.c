/* One workload over allocators that are wrapped in different ways. It makes 40,000 calls for
 * 60,000,000 bytes, keeps 1,000,000 of them in 500 blocks, and holds no more at any time. */
#include "scenario.h"

enum { SLOTS = 500, ROUNDS = 40, FIRST_BYTES = 1000, GROWN_BYTES = 2000 };

static size_t header_bytes;

static void *from_malloc(void *context, size_t bytes)
{
    (void)context;
    char *start = malloc(header_bytes + bytes);
    return start + header_bytes;
}

static void to_free(void *context, void *block)
{
    (void)context;
    free((char *)block - header_bytes);
}

static void *by_realloc(void *context, void *block, size_t bytes)
{
    (void)context;
    char *start = realloc((char *)block - header_bytes, header_bytes + bytes);
    return start + header_bytes;
}

static void *by_copying(void *context, void *block, size_t bytes)
{
    void *moved = from_malloc(context, bytes);
    to_free(context, block);
    return moved;
}

/* Has nothing to do with malloc, but calls it for something else. */
static void *from_nowhere(void *context, size_t bytes)
{
    static size_t count;
    (void)context, (void)bytes;
    free(keep(malloc(0)));
    return fake(64 * count++);
}

static void to_nowhere(void *context, void *block)
{
    (void)context, (void)block;
}

static void *in_place(void *context, void *block, size_t bytes)
{
    (void)context, (void)bytes;
    return block;
}

static SITE void work(const heaptally_allocator *allocator)
{
    static void *blocks[SLOTS];
    for (int i = 0; i < SLOTS * ROUNDS; i++) {
        void **slot = &blocks[i % SLOTS];
        if (*slot)
            allocator->deallocate(allocator->context, *slot);
        *slot = allocator->allocate(allocator->context, FIRST_BYTES);
        *slot = allocator->reallocate(allocator->context, *slot, GROWN_BYTES);
    }
}

static void run(heaptally_allocator inner)
{
    start();
    heaptally_allocator tracked = {.size = sizeof tracked};
    OK(heaptally_allocator_wrap(&inner, &tracked));
    REQUIRE(!tracked.allocate_aligned);
    work(&tracked);
}

static void plain(void)
{
    run((heaptally_allocator){0, NULL, from_malloc, to_free, by_realloc, NULL});
}

static void header(void)
{
    header_bytes = 16;
    plain();
}

static void copying(void)
{
    run((heaptally_allocator){0, NULL, from_malloc, to_free, by_copying, NULL});
}

static void foreign(void)
{
    run((heaptally_allocator){0, NULL, from_nowhere, to_nowhere, in_place, NULL});
}

static void twice(void)
{
    heaptally_allocator inner = {0, NULL, from_malloc, to_free, by_realloc, NULL}, once = {0};
    OK(heaptally_allocator_wrap(&inner, &once));
    run(once);
}

SCENARIOS(SCENARIO(plain), SCENARIO(header), SCENARIO(copying), SCENARIO(foreign), SCENARIO(twice))
