/* usage: starter WAY PROGRAM. Starts the program in that way, and ends as the program does. */
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words)
{
    if (count != 3)
        return 100;
    const char *way = words[1], *path = words[2], *name = strrchr(path, '/') + 1;
    char **command = words + 2;
    if (strcmp(way, "system") == 0)
        return WEXITSTATUS(system(path)); /* NOLINT(cert-env33-c) */
    char directories[5000] = "/missing::";
    strncat(directories, path, (size_t)(name - path) % 4096);
    setenv("PATH", directories, 1);

    pid_t pid = -1;
    if (strcmp(way, "execv") == 0)
        execv(path, command);
    else if (strcmp(way, "execvp") == 0)
        execvp(name, command);
    else if (strcmp(way, "fexecve") == 0)
        fexecve(open(path, O_RDONLY), command, environ);
    else if (strcmp(way, "posix_spawn") == 0)
        posix_spawn(&pid, path, NULL, NULL, command, environ);
    else if (strcmp(way, "posix_spawnp") == 0)
        posix_spawnp(&pid, name, NULL, NULL, command, environ);
    else if ((pid = vfork()) == 0) /* NOLINT(*.vfork) */
        _exit(execve(path, command, environ));
    int status;
    return pid > 0 && waitpid(pid, &status, 0) == pid ? WEXITSTATUS(status) : 101;
}
