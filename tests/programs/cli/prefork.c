/* Three workers, of which the Nth holds N million bytes. With an argument, they first lose the way
 * to the profiles' directory: they change their root to that empty one. */
#include "testing.h"

#include <sched.h>
#include <sys/wait.h>

SITE static void work(size_t number)
{
    keep(malloc(number * 1000000));
}

int main(int count, char **words)
{
    for (size_t number = 1; number <= 3; number++) {
        if (fork() != 0)
            continue;
        if (count > 1) {
            /* Anyone may chroot in a user namespace of their own. */
            REQUIRE(getuid() == 0 || unshare(CLONE_NEWUSER) == 0);
            REQUIRE(chroot(words[1]) == 0 && chdir("/") == 0);
        }
        work(number);
        exit(0);
    }
    for (int status; wait(&status) > 0;)
        REQUIRE(status == 0);
    return 0;
}
