/* Opens a library with dlopen, and runs its function `main` with the remaining arguments.
 *
 * usage: open_library LIBRARY [ARGUMENT...] */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    int (*run)(int, char **) = library ? dlsym(library, "main") : NULL;
    return run ? run(argc - 1, argv + 1) : 2;
}
