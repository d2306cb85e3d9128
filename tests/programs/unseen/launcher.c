/* usage: launcher WAY PROGRAM [clear]
 * Starts the program as a child in that way, and waits for it. */
#include "testing.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

int main(int count, char **words)
{
    const char *way = words[1];
    char *arguments[] = {words[2], NULL};
    pid_t child;
    int status;
    if (count > 3)
        clearenv();
    char *none[] = {NULL}, **environment = environ ? environ : none;
    if (strcmp(way, "system") == 0)
        return system(words[2]) != 0; /* NOLINT(cert-env33-c) */
    if (strcmp(way, "popen") == 0)
        return pclose(popen(words[2], "r")) != 0; /* NOLINT(cert-env33-c) */
    if (strcmp(way, "posix_spawn") == 0) {
        REQUIRE(posix_spawn(&child, "/missing", NULL, NULL, arguments, environment) != 0);
        REQUIRE(posix_spawn(&child, words[2], NULL, NULL, arguments, environment) == 0);
    } else if (strcmp(way, "posix_spawnp") == 0) {
        REQUIRE(posix_spawnp(&child, words[2], NULL, NULL, arguments, environment) == 0);
    } else if ((child = fork()) == 0) {
        execv("/missing", arguments);
        if (strcmp(way, "fexecve") == 0)
            fexecve(open(words[2], O_RDONLY), arguments, environment);
        else if (strcmp(way, "execlp") == 0)
            execlp(words[2], words[2], NULL);
        else
            execve(words[2], arguments, environment);
        _exit(1);
    }
    REQUIRE(waitpid(child, &status, 0) == child);
    return status != 0;
}
