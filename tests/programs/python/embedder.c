/* Starts and ends an interpreter three times, and runs a script in each. With a library as its
 * argument, it opens that each time, and in the end uses another library in its place. */
#include "testing.h"

#include <dlfcn.h>

static const char script[] = "import sys\n"
                             "def plugin():\n"
                             "    return list(map(bytes, [200 - sys.getsizeof(b'')] * 5000))\n"
                             "plugin()\n";

static void *volatile kept;

static __attribute__((noinline)) void run_plugin(void *library)
{
    ((void (*)(void))dlsym(library, "Py_Initialize"))();
    int (*run)(const char *, void *) = dlsym(library, "PyRun_SimpleStringFlags");
    REQUIRE(run(script, NULL) == 0);
    REQUIRE(((int (*)(void))dlsym(library, "Py_FinalizeEx"))() == 0);
}

int main(int argc, char **argv)
{
    for (int round = 0; round < 3; round++) {
        void *library = dlopen(argc > 1 ? argv[1] : NULL, RTLD_NOW | RTLD_GLOBAL);
        REQUIRE(library);
        run_plugin(library);
        dlclose(library);
        kept = malloc(1000);
    }
    void *successor = dlopen("libsqlite3.so.0", RTLD_NOW);
    REQUIRE(successor);
    REQUIRE(((void *(*)(int))dlsym(successor, "sqlite3_malloc"))(100));
    return 0;
}
