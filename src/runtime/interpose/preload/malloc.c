/* The malloc family. malloc, calloc, free and realloc jump to their versions for the current
 * path. */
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

EXPORTED void *calloc(size_t count, size_t each_bytes)
{
    loader_note_calloc(each_bytes, __builtin_return_address(0));
    return hooks_current.calloc(count, each_bytes);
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
    hooks_ensure_started();
    RETURN_MEMALIGN_STATUS(next.memalign_reenters, result, bytes,
                           next.posix_memalign(result, alignment, bytes), CALLER());
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
    hooks_ensure_started();
    RETURN_ALLOCATION(next.memalign_reenters, bytes, next.aligned_alloc(alignment, bytes),
                      CALLER());
}

EXPORTED void *memalign(size_t alignment, size_t bytes)
{
    hooks_ensure_started();
    RETURN_ALLOCATION(next.memalign_reenters, bytes, next.memalign(alignment, bytes), CALLER());
}

EXPORTED void *valloc(size_t bytes)
{
    hooks_ensure_started();
    RETURN_ALLOCATION(next.memalign_reenters, bytes, next.valloc(bytes), CALLER());
}

EXPORTED void *pvalloc(size_t bytes)
{
    hooks_ensure_started();
    RETURN_ALLOCATION(next.memalign_reenters, bytes, next.pvalloc(bytes), CALLER());
}
