/* Opens an interpreter when it reads its first line, and runs a script for each line. */
#include "testing.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    for (char line[100]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin);) {
        void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
        REQUIRE(library);
        ((void (*)(void))dlsym(library, "Py_Initialize"))();
        int (*run)(const char *, void *) = dlsym(library, "PyRun_SimpleStringFlags");
        REQUIRE(run("kept = bytes(5_000_000)", NULL) == 0);
    }
    return 0;
}
