/* mmap and its kin. The next definition need not be libc's: tcmalloc has its own. */
#include "runtime/interpose/common/hooks.h"

#include "runtime/interpose/common/layout.h"
#include "runtime/tracker/mappings.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/mman.h>

#define MAPPING_FUNCTIONS(X)                                                                       \
    X(mmap);                                                                                       \
    X(mmap64);                                                                                     \
    X(munmap);                                                                                     \
    X(mremap);

static struct {
#define DECLARE(name) __typeof__(name) *name /* NOLINT(bugprone-macro-parentheses) */
    MAPPING_FUNCTIONS(DECLARE)
#undef DECLARE
} next;

static struct address_range allocator_code;

static void find_allocator_code(void)
{
    struct dl_find_object object;
    if (address_space.has_foreign_malloc && _dl_find_object((void *)hooks.allocator, &object) == 0)
        allocator_code = (struct address_range){(uintptr_t)object.dlfo_map_start,
                                                (uintptr_t)object.dlfo_map_end};
}

void mapping_hooks_resolve(void)
{
#define RESOLVE(name) next.name = symbols_find_next(#name).address
    MAPPING_FUNCTIONS(RESOLVE)
#undef RESOLVE
    layout_describe(hooks.allocator);
    find_allocator_code();
    mappings_note_hooks();
}

/* 0 if the call is only to be passed on. */
static ALWAYS_INLINE enum mapping_owner owner_of_call(const void *return_address)
{
    uintptr_t pc = (uintptr_t)return_address;
    hooks_ensure_started();
    if (LOAD(hooks.path) == TRACKER_OFF)
        return 0;
    if (this_thread.is_in_allocator || (pc >= allocator_code.start && pc < allocator_code.end))
        return MAPPING_OF_ALLOCATOR;
    return mappings_are_wanted() ? MAPPING_OF_PROGRAM : 0;
}

static void *note_mapping(void *start, size_t bytes, int flags, enum mapping_owner owner,
                          struct caller caller)
{
    if (start != MAP_FAILED && flags & MAP_ANONYMOUS)
        mappings_mapped((uintptr_t)start, bytes, owner, &caller);
    else if (start != MAP_FAILED)
        mappings_unmapped((uintptr_t)start, bytes, mappings_moment());
    return start;
}

#define DEFINE_MMAP(name, offset_type)                                                             \
    EXPORTED void *name(void *hint, size_t bytes, int protection, int flags, int fd,               \
                        offset_type offset)                                                        \
    {                                                                                              \
        enum mapping_owner owner = owner_of_call(__builtin_return_address(0));                     \
        if (!owner)                                                                                \
            return next.name(hint, bytes, protection, flags, fd, offset);                          \
        void *start = next.name(hint, bytes, protection, flags, fd, offset);                       \
        return note_mapping(start, bytes, flags, owner, CALLER());                                 \
    }

DEFINE_MMAP(mmap, off_t)
DEFINE_MMAP(mmap64, off64_t)

EXPORTED int munmap(void *start, size_t bytes)
{
    if (!owner_of_call(__builtin_return_address(0)))
        return next.munmap(start, bytes);
    uint64_t moment = mappings_moment();
    int result = next.munmap(start, bytes);
    if (result == 0)
        mappings_unmapped((uintptr_t)start, bytes, moment);
    return result;
}

EXPORTED void *mremap(void *old_start, size_t old_bytes, size_t bytes, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!owner_of_call(__builtin_return_address(0)))
        return next.mremap(old_start, old_bytes, bytes, flags, target);
    struct remapping remapping = mappings_remap_begin((uintptr_t)old_start);
    void *start = next.mremap(old_start, old_bytes, bytes, flags, target);
    if (start != MAP_FAILED)
        mappings_remap_end(&remapping, (uintptr_t)old_start,
                           flags & MREMAP_DONTUNMAP ? 0 : old_bytes, (uintptr_t)start, bytes,
                           &CALLER());
    return start;
}
