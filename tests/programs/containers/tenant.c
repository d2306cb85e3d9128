/* A process in a container. It holds 5,000 bytes in hold_first and says "ready". Then it obeys
 * lines of input, and says "ready" after each:
 *   hold      hold 1,000 more bytes in hold_more
 *   close     close every other descriptor, as a daemon does
 *   churn     allocate and free 1 MiB
 *   fork      start a child that waits for ever
 *   clone     the same, without the fork handlers
 *   exec      start anew in the same process
 *   die       end by SIGKILL, or by SIGILL as the first process of a namespace */
#include "testing.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

SITE static void hold_first(void)
{
    keep(malloc(5000));
}

SITE static void hold_more(void)
{
    keep(malloc(1000));
}

static void wait_if_child(long pid)
{
    if (pid == 0)
        _exit(pause());
}

static void obey(const char *line)
{
    if (strcmp(line, "hold\n") == 0) {
        hold_more();
    } else if (strcmp(line, "close\n") == 0) {
        REQUIRE(syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) == 0);
    } else if (strcmp(line, "churn\n") == 0) {
        void *volatile block = malloc(1 << 20);
        free(block);
    } else if (strcmp(line, "fork\n") == 0) {
        wait_if_child(fork());
    } else if (strcmp(line, "clone\n") == 0) {
        wait_if_child(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    } else if (strcmp(line, "exec\n") == 0) {
        REQUIRE(execl("/proc/self/exe", "again", NULL) == 0);
    } else {
        raise(SIGKILL);
        __builtin_trap();
    }
}

int main(void)
{
    static char input[256], output[256];
    setvbuf(stdin, input, _IOLBF, sizeof input);
    setvbuf(stdout, output, _IOLBF, sizeof output);
    hold_first();
    puts("ready");
    for (char line[256]; fgets(line, sizeof line, stdin); puts("ready"))
        obey(line);
    return 0;
}
