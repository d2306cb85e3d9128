/* Twice over, opens each of its arguments, lets it allocate from another directory, and closes it.
 * Prints which file the loader chose. */
#include "hazards.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

static SITE void use(const char *name)
{
    void *library = dlopen(name, RTLD_NOW);
    REQUIRE(library);
    struct link_map *map;
    REQUIRE(dlinfo(library, RTLD_DI_LINKMAP, &map) == 0);
    puts(map->l_name);

    int home = open(".", O_PATH);
    REQUIRE(chdir("/") == 0);
    void *(*allocate)(void) = dlsym(library, "plugin_allocate");
    REQUIRE(!allocate || allocate());
    REQUIRE(fchdir(home) == 0 && close(home) == 0 && dlclose(library) == 0);
}

int main(int argc, char **argv)
{
    for (int round = 0; round < 2; round++) {
        for (int i = 1; i < argc; i++)
            use(argv[i]);
    }
}
