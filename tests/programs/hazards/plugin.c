/* A library with thread-local data. Builds differ in the name, size and frame of their one site. */
#include "hazards.h"

#ifndef NAME
#define NAME in_plugin
#define BYTES 100
#endif

static __thread char scratch[256];

static SITE void *NAME(void)
{
    char frame[BYTES];
    keep(frame);
    return keep(malloc(BYTES));
}

void *plugin_allocate(void)
{
    keep(scratch);
    return keep(NAME());
}

/* The host may have work to do under the loader's lock. */
void host_on_load(void) __attribute__((weak));

__attribute__((constructor)) static void construct(void)
{
    if (host_on_load)
        host_on_load();
}
