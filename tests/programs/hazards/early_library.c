/* Its constructor runs before heaptally's, and its destructor after. */
#include "hazards.h"

#include <dlfcn.h>

DEFINE_SITE(in_library_constructor, 201)
DEFINE_SITE(in_library_destructor, 202)

static void *block;

static void do_nothing(void) {}

__attribute__((constructor)) static void construct(void)
{
    REQUIRE(!dlsym(RTLD_NEXT, "no_such_symbol") && dlerror());
    block = in_library_constructor();
    /* From the 33rd on, libc allocates under the lock of its list. */
    for (int i = 0; i < 100; i++)
        atexit(do_nothing);
}

__attribute__((destructor)) static void destruct(void)
{
    in_library_destructor();
}

void *library_block(void)
{
    return block;
}
