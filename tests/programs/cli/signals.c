/* Prints its PID, then the number of each signal that it gets, and ends on SIGRTMAX.
 * With an argument, it first moves to a process group of its own. */
#include "testing.h"

#include <signal.h>

int main(int count, char **words)
{
    (void)words;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    if (count > 1)
        REQUIRE(setpgid(0, 0) == 0);
    dprintf(1, "%d\n", getpid());
    for (int number; (number = sigwaitinfo(&all, NULL)) != SIGRTMAX;)
        dprintf(1, "%d\n", number);
    return 0;
}
