/* Makes a profile of about a megabyte. With an argument, it first waits or limits itself. */
#include "stack_tree.h"

#include <fcntl.h>
#include <sys/resource.h>

DEFINE_SITE(at_start, 1000)
DEFINE_SITE(at_end, 2000)

/* The heap already has room for what is to come, so only heaptally is refused. */
static void forbid_mappings(void)
{
    char statm[64] = "";
    REQUIRE(read(open("/proc/self/statm", O_RDONLY), statm, sizeof statm - 1) > 0);
    rlim_t bytes = strtoul(statm, NULL, 10) * getpagesize();
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}) == 0);
}

int main(int argc, char **argv)
{
    at_start();
    if (argc > 1 && strcmp(argv[1], "wait") == 0)
        checkpoint();
    if (argc > 1 && strcmp(argv[1], "forbid_mappings") == 0)
        forbid_mappings();
    errno = 0;
    visit_stacks(12);
    REQUIRE(at_end() && errno == 0 && write(1, "done\n", 5) == 5);
}
