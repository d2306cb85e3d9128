#include "runtime/lost/fresh.h"

#include <stdint.h>

/* Larger blocks mostly come straight from the kernel, and reading them would fault every page. */
enum { MOST_CLEARED_BYTES = 1 << 20 };

static malloc_function *next_malloc;

/* A word that is 0 already is not written, so an untouched page does not become resident. */
static void *malloc_and_clear(size_t bytes)
{
    uintptr_t *words = next_malloc(bytes);
    for (size_t i = 0; words && bytes <= MOST_CLEARED_BYTES && i < bytes / sizeof *words; i++) {
        if (words[i])
            words[i] = 0;
    }
    return words;
}

malloc_function *fresh_wrap_malloc(malloc_function *next)
{
    next_malloc = next;
    return malloc_and_clear;
}
