/* Calls two libraries in turn that take the same address, often enough for every cache to fill.
 *
 * usage: reloads LIBRARY LIBRARY
 * With -DLIBRARY=NAME this file is such a library, whose allocating function has that name. */
#include "testing.h"

#include <dlfcn.h>

#ifdef LIBRARY

static SITE void *LIBRARY(void)
{
    return keep(malloc(100));
}

void *allocate(void)
{
    return keep(LIBRARY());
}

#else

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    void *previous_address = NULL;
    int reused = 0;
    for (int round = 0; round < 10; round++) {
        void *library = dlopen(argv[1 + round % 2], RTLD_NOW);
        REQUIRE(library);
        void *(*allocate)(void) = dlsym(library, "allocate");
        for (int i = 0; i < 2000; i++)
            free(allocate());
        reused += allocate == previous_address;
        previous_address = allocate;
        dlclose(library);
    }
    REQUIRE(reused >= 5);
    return 0;
}

#ifdef OWN_CALLOC
/* Hides from the preload that it is the loader which calls. */
void *calloc(size_t count, size_t bytes)
{
    char *block = keep(malloc(count * bytes));
    for (size_t i = 0; block && i < count * bytes; i++)
        block[i] = 0;
    return block;
}
#endif

#endif
