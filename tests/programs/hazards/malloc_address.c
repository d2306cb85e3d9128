/* Takes the addresses of malloc and free, which in a non-PIE program are those of its own stubs. */
#include "hazards.h"

#include <dlfcn.h>

DEFINE_SITE(directly, 101)

static SITE void *through(void *(*allocate)(size_t), size_t bytes)
{
    return keep(allocate(bytes));
}

int main(void)
{
    void (*release)(void *) = keep(free);
    directly();
    through(malloc, 1000);
    through(dlsym(RTLD_DEFAULT, "malloc"), 200);
    release(through(malloc, 30000));
}
