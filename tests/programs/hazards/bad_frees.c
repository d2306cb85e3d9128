/* Frees what is not live. Linked with lenient_allocator.c. */
#include "hazards.h"

#ifdef WITH_GLIBC
static void *last_freed;
#else
extern void *last_freed;
#endif

DEFINE_SITE(freed_twice, 100)
DEFINE_SITE(kept, 200)

static void free_wrongly(void *block)
{
    free(keep(block));
    keep(NULL);
    REQUIRE(last_freed == block);
}

int main(void)
{
    char local;
    char *live = kept();
    void *block = freed_twice();
    free(keep(block));
    void *wrong[] = {block, &local, live + 1, live + 16, (void *)1, (void *)-1, (void *)-4096};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        free_wrongly(wrong[i]);
}
