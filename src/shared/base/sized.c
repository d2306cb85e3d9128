#include "shared/base/sized.h"

#include <errno.h>
#include <string.h>

enum { LARGEST_BYTES = 4096 };

/* The size that the caller's struct claims; 0 if that is impossible. */
static size_t size_of(const void *theirs, size_t first_version_bytes)
{
    size_t bytes = *(const size_t *)theirs;
    if (bytes == 0)
        return first_version_bytes;
    return bytes >= sizeof bytes && bytes <= LARGEST_BYTES && bytes % 4 == 0 ? bytes : 0;
}

int sized_read_grown(void *ours, size_t our_bytes, size_t first_version_bytes, const void *theirs)
{
    memset(ours, 0, our_bytes);
    if (!theirs)
        return 0;
    size_t bytes = size_of(theirs, first_version_bytes);
    if (!bytes)
        return -EINVAL;
    for (; bytes > our_bytes; bytes--) {
        if (((const char *)theirs)[bytes - 1])
            return -E2BIG;
    }
    memcpy(ours, theirs, bytes);
    return 0;
}

int sized_write_grown(void *theirs, size_t first_version_bytes, const void *ours, size_t our_bytes)
{
    size_t bytes = theirs ? size_of(theirs, first_version_bytes) : 0;
    if (!bytes)
        return -EINVAL;
    memcpy((char *)theirs + sizeof bytes, (const char *)ours + sizeof bytes,
           (bytes < our_bytes ? bytes : our_bytes) - sizeof bytes);
    return 0;
}
