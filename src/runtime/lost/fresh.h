/* With --find-lost, malloc's blocks start out zeroed. Otherwise a part that the program never
 * writes would keep the pointers of the blocks that were there before, and those would hide leaks.
 */
#pragma once

#include <stddef.h>

typedef void *malloc_function(size_t bytes);

/* Gives a function that calls this one, and clears its blocks. */
malloc_function *fresh_wrap_malloc(malloc_function *next);
