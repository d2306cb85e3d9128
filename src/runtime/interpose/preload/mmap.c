/* mmap and its kin. The next definition need not be libc's: tcmalloc has its own. */
#include "runtime/interpose/patch/sites.h"
#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/start.h"
#include "runtime/tracker/mappings.h"
#include "runtime/tracker/resident.h"

#include <stdarg.h>

enum { LARGE_MAPPING_BYTES = 1 << 20 };

static bool is_allocators_call(uintptr_t return_address)
{
    return this_thread.is_in_allocator || sites_is_mapper(return_address) ||
           (return_address >= next.allocator_code.start &&
            return_address < next.allocator_code.end);
}

/* Returns 0 if the call is not to be recorded in the list of mappings. */
static ALWAYS_INLINE enum mapping_owner owner_of_call(const void *return_address)
{
    hooks_ensure_started();
    if (LOAD(hooks_path) == TRACKER_OFF)
        return 0;
    if (is_allocators_call((uintptr_t)return_address))
        return MAPPING_OF_ALLOCATOR;
    return mappings_are_wanted() ? MAPPING_OF_PROGRAM : 0;
}

/* A forked child that never calls malloc gets its profile here, or it would have none to warn in.
 */
static void note_program_mapping(uintptr_t return_address, size_t bytes)
{
    if (bytes >= LARGE_MAPPING_BYTES && !tracker_current() && tracker_enter())
        tracker_leave();
    resident_after_mapping(return_address, bytes);
}

static void *note_mapping(void *start, size_t bytes, int flags, enum mapping_owner owner,
                          const void *return_address, struct caller caller)
{
    if (start == MAP_FAILED)
        return start;
    if (owner && flags & MAP_ANONYMOUS)
        mappings_mapped((uintptr_t)start, bytes, owner, &caller);
    else if (owner)
        mappings_unmapped((uintptr_t)start, bytes, mappings_moment());
    if (flags & MAP_ANONYMOUS && owner == MAPPING_OF_ALLOCATOR)
        resident_after_allocator_mapping(flags & MAP_FIXED ? 0 : (int64_t)bytes);
    else if (flags & MAP_ANONYMOUS)
        note_program_mapping((uintptr_t)return_address, bytes);
    return start;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the macro defines a function. */
#define DEFINE_MMAP(name, offset_type)                                                             \
    EXPORTED void *name(void *hint, size_t bytes, int protection, int flags, int fd,               \
                        offset_type offset)                                                        \
    {                                                                                              \
        enum mapping_owner owner = owner_of_call(__builtin_return_address(0));                     \
        void *start = next.name(hint, bytes, protection, flags, fd, offset);                       \
        return note_mapping(start, bytes, flags, owner, __builtin_return_address(0), CALLER());    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_MMAP(mmap, off_t)
DEFINE_MMAP(mmap64, off64_t)

EXPORTED int munmap(void *start, size_t bytes)
{
    enum mapping_owner owner = owner_of_call(__builtin_return_address(0));
    if (owner != MAPPING_OF_ALLOCATOR)
        resident_before_unmapping(bytes);
    if (!owner)
        return next.munmap(start, bytes);
    uint64_t moment = mappings_moment();
    int result = next.munmap(start, bytes);
    if (result == 0)
        mappings_unmapped((uintptr_t)start, bytes, moment);
    if (result == 0 && owner == MAPPING_OF_ALLOCATOR)
        resident_after_allocator_mapping(-(int64_t)bytes);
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

/* glibc's malloc moves the break without coming here. */
EXPORTED void *sbrk(intptr_t change_bytes)
{
    hooks_ensure_started();
    void *start = next.sbrk(change_bytes);
    uintptr_t return_address = (uintptr_t)__builtin_return_address(0);
    if (start != (void *)-1 && !is_allocators_call(return_address))
        resident_after_sbrk(return_address, change_bytes);
    return start;
}
