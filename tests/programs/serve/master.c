/* A server that forks workers. It prints its PID, and then obeys lines of input. After each it
 * prints the PID of the last worker that it started.
 *   brief N BYTES   N workers in turn hold so much in handle, and exit
 *   die N BYTES     the same, but each is killed
 *   stay N BYTES    N workers hold so much in handle, and stay
 *   leak 1 BYTES    a worker holds so much more in drip every 10 ms */
#include "testing.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>

SITE static void handle(size_t bytes)
{
    keep(malloc(bytes));
}

SITE static void drip(size_t bytes)
{
    keep(malloc(bytes));
}

static void work(const char *kind, size_t bytes, int ready)
{
    handle(bytes);
    if (strcmp(kind, "brief") == 0)
        _exit(0);
    if (strcmp(kind, "die") == 0)
        raise(SIGKILL);
    REQUIRE(write(ready, "", 1) == 1);
    for (; strcmp(kind, "leak") == 0; usleep(10000))
        drip(bytes);
    pause();
}

int main(void)
{
    int ready[2];
    REQUIRE(pipe(ready) == 0);
    printf("%d\n", getpid());
    fflush(stdout);
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        char *rest = line, *kind = strsep(&rest, " ");
        size_t count = strtoul(rest, &rest, 10), bytes = strtoul(rest, NULL, 10);
        bool ends = strcmp(kind, "brief") == 0 || strcmp(kind, "die") == 0;
        pid_t pid = 0;
        while (count--) {
            REQUIRE((pid = fork()) >= 0);
            if (pid == 0)
                work(kind, bytes, ready[1]);
            REQUIRE(ends ? waitpid(pid, NULL, 0) == pid : read(ready[0], &(char){0}, 1) == 1);
        }
        printf("%d\n", pid);
        fflush(stdout);
    }
    return 0;
}
