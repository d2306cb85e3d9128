/* The malloc family. Each function jumps to its version for the current path. */
#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/start.h"
#include "runtime/loader/generation.h"

#include <errno.h>

/* A plain load saves an instruction. It is safe because every version can handle any event. */
EXPORTED void *malloc(size_t bytes)
{
    return hooks_current.malloc(bytes);
}

EXPORTED void free(void *block)
{
    hooks_current.free(block);
}

/* If the product overflows, the call fails, and it does not matter what was counted down. */
EXPORTED void *calloc(size_t count, size_t each_bytes)
{
    loader_note_calloc(each_bytes, __builtin_return_address(0));
    return hooks_current.allocate(count, each_bytes, count * each_bytes, &next.calloc);
}

EXPORTED void *realloc(void *block, size_t bytes)
{
    return hooks_current.realloc(block, bytes);
}

/* glibc's reallocarray, too, calls realloc by its public name. */
EXPORTED void *reallocarray(void *block, size_t count, size_t each_bytes)
{
    size_t bytes;
    if (!__builtin_mul_overflow(count, each_bytes, &bytes))
        return realloc(block, bytes);
    errno = ENOMEM;
    return NULL;
}

EXPORTED int posix_memalign(void **result, size_t alignment, size_t bytes)
{
    return hooks_current.posix_memalign(result, alignment, bytes);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
    return hooks_current.allocate(alignment, bytes, bytes, &next.aligned_alloc);
}

EXPORTED void *memalign(size_t alignment, size_t bytes)
{
    return hooks_current.allocate(alignment, bytes, bytes, &next.memalign);
}

EXPORTED void *valloc(size_t bytes)
{
    hooks_ensure_started();
    void *block = next.valloc(bytes);
    return hooks_current.record(block, bytes);
}

EXPORTED void *pvalloc(size_t bytes)
{
    hooks_ensure_started();
    void *block = next.pvalloc(bytes);
    return hooks_current.record(block, bytes);
}
