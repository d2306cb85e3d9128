#include "runtime/interpose/preload/marking.h"

#include "runtime/interpose/preload/hooks.h"
#include "runtime/interpose/preload/next.h"

#define DEFINE_MARKED(name, parameters, arguments)                                                 \
    static __typeof__(name) *unmarked_##name;                                                      \
    static void *marked_##name parameters                                                          \
    {                                                                                              \
        void *block;                                                                               \
        IN_ALLOCATOR(true, block = unmarked_##name arguments);                                     \
        return block;                                                                              \
    }

DEFINE_MARKED(malloc, (size_t bytes), (bytes))
DEFINE_MARKED(calloc, (size_t count, size_t bytes), (count, bytes))
DEFINE_MARKED(realloc, (void *old, size_t bytes), (old, bytes))

static __typeof__(free) *unmarked_free;

static void marked_free(void *block)
{
    IN_ALLOCATOR(true, unmarked_free(block));
}

#define INSTALL(name) (unmarked_##name = next.name, next.name = marked_##name)

void marking_install(void)
{
    const ElfW(Dyn) *allocator = next.allocator;
    /* glibc, jemalloc and tcmalloc serve all four without a hooked call. */
    bool is_self_contained = symbols_find_in(allocator, "gnu_get_libc_version") ||
                             symbols_find_in(allocator, "mallctl") ||
                             symbols_find_in(allocator, "tc_version");
    next.memalign_reenters = !is_self_contained || symbols_find_in(allocator, "tc_memalign");
    /* Nothing is recorded under a sanitizer, which needs to see who calls it. */
    if (is_self_contained || symbols_find_in(allocator, "__sanitizer_get_allocated_size"))
        return;
    INSTALL(calloc);
    INSTALL(realloc);
    /* mimalloc builds the others on these two, where they are aliases and not wrappers. */
    if (next.malloc != symbols_find_in(allocator, "mi_malloc"))
        INSTALL(malloc);
    if (next.free != symbols_find_in(allocator, "mi_free"))
        INSTALL(free);
}
