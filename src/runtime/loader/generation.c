#include "runtime/loader/generation.h"

#include "runtime/loader/objects.h"

#include <sys/auxv.h>

struct loader_generation loader_generation = {.number = 1};

void loader_watch(void)
{
    struct loaded_object loader;
    if (!loader_find(getauxval(AT_BASE), &loader))
        return;
    loader_generation.loader_start = loader.start;
    loader_generation.loader_bytes = loader.end - loader_generation.loader_start;
}
