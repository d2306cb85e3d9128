/* Uses an allocator's own functions, or only probes for them. Each site keeps one
 * block of 1000 bytes, and frees some more. */
#include "hazards.h"

#include <dlfcn.h>

enum { ALIGN_64 = 6, ZEROED = 0x40 };

/* Declared without parameters; all arguments are passed as words. */
__attribute__((weak)) void *mallocx(), *rallocx(), *xallocx(), *dallocx(), *sdallocx(), *sallocx(),
    *tc_malloc(), *tc_calloc(), *tc_realloc(), *tc_memalign(), *tc_free(), *tc_free_sized(),
    *tc_new(), *tc_delete(), *tc_newarray_nothrow(), *tc_deletearray_sized(), *tc_new_aligned(),
    *tc_delete_aligned(), *tc_malloc_size(), *mi_malloc(), *mi_zalloc(), *mi_calloc(),
    *mi_realloc(), *mi_reallocf(), *mi_malloc_aligned(), *mi_realloc_aligned(),
    *mi_recalloc_aligned(), *mi_strdup(), *mi_new(), *mi_new_n(), *mi_new_aligned(), *mi_free(),
    *mi_free_size(), *mi_free_aligned(), *mi_is_in_heap_region();

static SITE void use_jemalloc(void)
{
    dallocx(mallocx(100L, 0L), 0L);
    sdallocx(mallocx(100L, 0L), 100L, 0L);
    free(mallocx(100L, 0L));
    dallocx(keep(malloc(100)), 0L);
    char *block = rallocx(mallocx(100L, (long)ZEROED), 999L, (long)ALIGN_64 | ZEROED);
    REQUIRE(is_aligned(block, 64) && !block[0] && !block[998]);
    REQUIRE((size_t)xallocx(block, 1000L, 0L, (long)ALIGN_64) >= 1000);
}

static SITE void use_tcmalloc(void)
{
    tc_free(tc_malloc(100L));
    tc_free_sized(tc_calloc(10L, 10L), 100L);
    tc_delete(tc_new(100L));
    tc_deletearray_sized(tc_newarray_nothrow(100L, ""), 100L);
    tc_delete_aligned(tc_new_aligned(100L, 64L), 64L);
    tc_free(keep(malloc(100)));
    REQUIRE(tc_realloc(tc_memalign(64L, 100L), 1000L));
}

static SITE void use_mimalloc(void)
{
    char text[100] = "";
    mi_free(mi_malloc(100L));
    mi_free_size(mi_zalloc(100L), 100L);
    free(mi_calloc(10L, 10L));
    mi_free(mi_strdup(memset(text, 'x', sizeof text - 1)));
    mi_free(mi_new(100L));
    mi_free(mi_new_n(10L, 10L));
    mi_free_aligned(mi_new_aligned(100L, 64L), 64L);
    mi_free(mi_reallocf(keep(malloc(100)), 100L));
    void *block = mi_realloc_aligned(mi_malloc_aligned(100L, 64L), 100L, 64L);
    REQUIRE(mi_realloc(mi_recalloc_aligned(block, 10L, 10L, 64L), 1000L));
}

/* Asks the allocator itself whether it serves malloc. */
static bool is_served(const char *scenario)
{
    void *block = keep(malloc(1000));
    bool is_its_own = strcmp(scenario, "use_jemalloc") == 0 ? (size_t)sallocx(block, 0L) == 1024
                      : strcmp(scenario, "use_tcmalloc") == 0
                          ? (size_t)tc_malloc_size(block) == 1024
                          : (char)(long)mi_is_in_heap_region(block);
    free(block);
    return is_its_own;
}

static void probe(void)
{
    static void *(*volatile stored)() = tc_malloc;
    printf("weak %d %d %d\n", mallocx != NULL, mi_malloc != NULL, stored != NULL);
    const char *names[] = {"mallocx", "sdallocx", "tc_malloc", "mi_malloc", "free_sized", "_Znwm"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        printf("%s %d\n", names[i], dlsym(RTLD_DEFAULT, names[i]) != NULL);
}

static void trust_weak_references(void)
{
    if (mallocx)
        use_jemalloc();
    if (tc_malloc)
        use_tcmalloc();
    if (mi_malloc)
        use_mimalloc();
}

/* For a build as a plugin that brings mimalloc along. */
void *plugin_allocate(void)
{
    void *block = mi_malloc(100L);
    REQUIRE((char)(long)mi_is_in_heap_region(block));
    mi_free(block);
    return keep(malloc(100));
}

int main(int argc, char **argv)
{
    OFFER_SCENARIO(probe);
    OFFER_SCENARIO(trust_weak_references);
    REQUIRE(is_served(argv[1]));
    OFFER_SCENARIO(use_jemalloc);
    OFFER_SCENARIO(use_tcmalloc);
    OFFER_SCENARIO(use_mimalloc);
    return 2;
}
