/* Three stacks allocate through one wrapper, and two of them keep their blocks. */
#include "testing.h"

SITE static void *xmalloc(size_t bytes)
{
    void *block = malloc(bytes);
    keep(block);
    return block;
}

int main(void)
{
    xmalloc(3000);
    xmalloc(2000);
    free(xmalloc(1000));
    return 0;
}
