#include "runtime/loader/generation.h"

#include <dlfcn.h>
#include <sys/auxv.h>

struct loader_generation loader_generation = {.number = 1};

void loader_watch(void)
{
    struct dl_find_object loader;
    if (_dl_find_object((void *)getauxval(AT_BASE), &loader) != 0)
        return;
    loader_generation.loader_start = (uintptr_t)loader.dlfo_map_start;
    loader_generation.loader_bytes =
        (uintptr_t)loader.dlfo_map_end - loader_generation.loader_start;
}
