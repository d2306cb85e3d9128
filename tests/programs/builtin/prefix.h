/* OWN(malloc) is the allocator's malloc. -DPREFIX=je_ gives its functions a prefix. */
#pragma once

#include <stddef.h>

#ifndef PREFIX
#define PREFIX
#endif
#define JOIN(first, second) first##second
#define EXPAND(first, second) JOIN(first, second)
#define OWN(name) EXPAND(PREFIX, name)

void *OWN(malloc)(size_t), *OWN(calloc)(size_t, size_t), *OWN(realloc)(void *, size_t);
int OWN(posix_memalign)(void **, size_t, size_t);
void OWN(free)(void *);
