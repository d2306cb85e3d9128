/* Leads the runtime to as many kinds of system call as it can, and makes few itself. The argument
 * is the relative path of a build of plugin.c. */
#include "stack_tree.h"

#include <dlfcn.h>

DEFINE_SITE(kept, 1000)

static void *be_thread(void *unused)
{
    (void)unused;
    return kept();
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    REQUIRE(errno == 0);
    void *(*allocate)(void) = dlsym(dlopen(argv[1], RTLD_NOW), "plugin_allocate");
    errno = 0;
    REQUIRE(allocate() && kept());
    visit_stacks(9);
    REQUIRE(errno == 0 && join(start_thread(be_thread, NULL)));
    REQUIRE(execl("/no/such/program", "", NULL) < 0 && errno == ENOENT);
    REQUIRE(write(1, "done\n", 5) == 5);
    return 7;
}
