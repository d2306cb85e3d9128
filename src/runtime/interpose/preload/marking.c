#include "runtime/interpose/preload/marking.h"

#include "runtime/interpose/preload/hooks.h"
#include "runtime/interpose/preload/next.h"

#define DEFINE_MARKED(type, name, parameters, arguments)                                           \
    static __typeof__(name) *unmarked_##name;                                                      \
    static type marked_##name parameters                                                           \
    {                                                                                              \
        type result;                                                                               \
        IN_ALLOCATOR(true, result = unmarked_##name arguments);                                    \
        return result;                                                                             \
    }

DEFINE_MARKED(void *, malloc, (size_t bytes), (bytes))
DEFINE_MARKED(void *, calloc, (size_t count, size_t bytes), (count, bytes))
DEFINE_MARKED(void *, realloc, (void *old, size_t bytes), (old, bytes))
DEFINE_MARKED(int, posix_memalign, (void **block, size_t alignment, size_t bytes),
              (block, alignment, bytes))
DEFINE_MARKED(void *, aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
DEFINE_MARKED(void *, memalign, (size_t alignment, size_t bytes), (alignment, bytes))
DEFINE_MARKED(void *, valloc, (size_t bytes), (bytes))
DEFINE_MARKED(void *, pvalloc, (size_t bytes), (bytes))

static __typeof__(free) *unmarked_free;

static void marked_free(void *block)
{
    IN_ALLOCATOR(true, unmarked_free(block));
}

#define INSTALL(name) (unmarked_##name = next.name, next.name = marked_##name)

void marking_install(void)
{
    const ElfW(Dyn) *allocator = next.allocator;
    /* Nothing is recorded under a sanitizer, which needs to see who calls it. */
    if (symbols_find_in(allocator, "__sanitizer_get_allocated_size"))
        return;
    /* glibc and jemalloc serve every call without a hooked one. */
    if (symbols_find_in(allocator, "gnu_get_libc_version") ||
        symbols_find_in(allocator, "mallctl")) {
        for (size_t i = 0; i < ENTRY_POINT_COUNT; i++) {
            struct next_function *function = &next.entry_points[i];
            function->is_self_contained = function->is_allocators && !function->is_malloc;
        }
        return;
    }
    INSTALL(posix_memalign);
    INSTALL(aligned_alloc);
    INSTALL(memalign);
    INSTALL(valloc);
    INSTALL(pvalloc);
    /* tcmalloc does so for all but the aligned ones. */
    if (symbols_find_in(allocator, "tc_version"))
        return;
    INSTALL(calloc);
    INSTALL(realloc);
    /* mimalloc builds the others on these two, where they are aliases and not wrappers. */
    if (next.malloc != symbols_find_in(allocator, "mi_malloc"))
        INSTALL(malloc);
    if (next.free != symbols_find_in(allocator, "mi_free"))
        INSTALL(free);
}
