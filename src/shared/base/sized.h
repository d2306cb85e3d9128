/* The structs of the public headers start with their size, so that a program and a library of
 * different versions understand each other. Size 0 stands for the first version's. */
#pragma once

#include <stddef.h>

/* Copies the caller's struct into ours. Fields that it lacks become zero; NULL lacks all. Returns
 * 0, -EINVAL, or -E2BIG if it sets a field that ours lacks. */
int sized_read_grown(void *ours, size_t our_bytes, size_t first_version_bytes, const void *theirs);

/* Fills as much of the caller's struct as both have, except the size. Returns 0 or -EINVAL. */
int sized_write_grown(void *theirs, size_t first_version_bytes, const void *ours, size_t our_bytes);

/* These are for a struct that still has the size of its first version. */
static inline int sized_read(void *ours, size_t our_bytes, const void *theirs)
{
    return sized_read_grown(ours, our_bytes, our_bytes, theirs);
}

static inline int sized_write(void *theirs, const void *ours, size_t our_bytes)
{
    return sized_write_grown(theirs, our_bytes, ours, our_bytes);
}

/* The same, as the end of a function whose own outcome is `result`. */
static inline int sized_return(int result, void *theirs, const void *ours, size_t our_bytes)
{
    int written = sized_write(theirs, ours, our_bytes);
    return written < 0 ? written : result;
}
