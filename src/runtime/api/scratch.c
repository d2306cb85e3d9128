#include "runtime/api/scratch.h"

#include "runtime/os/atomic.h"
#include "runtime/os/sys.h"

#include <sys/mman.h>

struct mapping {
    size_t bytes;
    OWN_CACHE_LINE char contents[];
};

static int64_t mapped_bytes;

static struct mapping *mapping_of(void *memory)
{
    return (struct mapping *)((char *)memory - offsetof(struct mapping, contents));
}

void *scratch_grow(void *old, size_t bytes)
{
    size_t old_bytes = old ? mapping_of(old)->bytes : 0;
    bytes = sys_round_to_pages(sizeof(struct mapping) + bytes);
    if (bytes <= old_bytes)
        return old;
    long start = old ? SYS_CALL(mremap, mapping_of(old), old_bytes, bytes, MREMAP_MAYMOVE)
                     : SYS_CALL(mmap, NULL, bytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start < 0)
        return NULL;
    struct mapping *mapping = (struct mapping *)start;
    mapping->bytes = bytes;
    FETCH_ADD(mapped_bytes, (int64_t)(bytes - old_bytes));
    return mapping->contents;
}

void *scratch_allocate(size_t bytes)
{
    return scratch_grow(NULL, bytes);
}

void scratch_free(void *memory)
{
    if (!memory)
        return;
    struct mapping *mapping = mapping_of(memory);
    FETCH_ADD(mapped_bytes, -(int64_t)mapping->bytes);
    SYS_CALL(munmap, mapping, mapping->bytes);
}

uint64_t scratch_bytes(void)
{
    return (uint64_t)LOAD(mapped_bytes);
}
