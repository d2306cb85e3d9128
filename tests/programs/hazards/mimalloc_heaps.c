/* Uses mimalloc's heaps, and its functions for strings. */
#include "hazards.h"

#include <mimalloc.h>

static SITE void in_kept_heap(mi_heap_t *heap)
{
    mi_free(mi_heap_zalloc(heap, 100));
    mi_free(mi_heap_calloc_aligned(heap, 10, 10, 64));
    mi_free(mi_heap_strndup(heap, "four and more", 4));
    void *block = mi_heap_malloc_aligned_at(heap, 100, 64, 8);
    block = mi_heap_recalloc_aligned_at(heap, block, 10, 20, 64, 8);
    mi_free(block);
    REQUIRE(mi_heap_realloc(heap, mi_heap_malloc(heap, 100), 1000));
    mi_heap_delete(heap); /* The block moves to the default heap. */
}

static SITE void in_destroyed_heap(mi_heap_t *heap)
{
    for (size_t i = 0; i < 1000; i++)
        REQUIRE(mi_heap_malloc(heap, 40 + i) && mi_heap_malloc_aligned(heap, 40 + i, 256));
    REQUIRE(mi_heap_malloc(heap, 10 << 20));
    mi_heap_destroy(heap);
}

static SITE void as_text(void)
{
    char buffer[4096];
    mi_free(mi_strdup("four"));
    mi_free(mi_realpath("/", NULL));
    REQUIRE(keep(mi_realpath("/", buffer)) == buffer);
    REQUIRE(mi_strndup("a string of more than forty-nine letters, of which some are cut", 49));
}

/* Only from version 3 on may a thread allocate from another one's heap. */
static SITE void *in_thread(void *heap)
{
    mi_free(mi_malloc(100));
    return keep(MI_MALLOC_VERSION >= 3000 ? mi_heap_malloc(heap, 100) : mi_malloc(100));
}

int main(void)
{
    in_kept_heap(mi_heap_new());
    in_destroyed_heap(mi_heap_new());
    mi_heap_t *shared = mi_heap_new();
    mi_free(join(start_thread(in_thread, shared)));
    mi_heap_delete(shared);
    as_text();
    return 0;
}
