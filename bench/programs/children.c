/* Starts short children, one after the other. Without a command, each is a fork that makes twenty
 * allocations.
 *
 * usage: children COUNT [COMMAND...] */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static void allocate_and_exit(void)
{
    static void *volatile blocks[20];
    for (int i = 0; i < 20; i++)
        blocks[i] = malloc(100 + i);
    exit(!blocks[0]);
}

int main(int argc, char **argv)
{
    for (int left = argc > 1 ? atoi(argv[1]) : 0; left > 0; left--) {
        pid_t child = -1;
        if (argc > 2)
            posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ);
        else if ((child = fork()) == 0)
            allocate_and_exit();
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0 || status)
            return 1;
    }
    return 0;
}
