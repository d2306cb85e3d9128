/* Keeps 1001 bytes from a call that is inlined twice. With an argument, it waits at the end. */
#include "testing.h"

#define INLINED static inline __attribute__((always_inline))

#ifndef OUTER
#define OUTER outer
#endif

INLINED void *inner(size_t bytes)
{
    return keep(malloc(bytes)); // @inner
}

INLINED void *middle(size_t bytes)
{
    return keep(inner(bytes)); // @middle
}

SITE static void *OUTER(size_t bytes)
{
    return keep(middle(bytes)); // @outer
}

/* Stays in the dynamic symbol table of a stripped binary, beside the function that does not. */
SITE void exported_neighbour(void)
{
    keep(malloc(1002));
}

int main(int argument_count, char **arguments)
{
    keep(OUTER(1001)); // @main
    exported_neighbour();
    if (argument_count > 1 && arguments[1])
        checkpoint();
    return 0;
}
