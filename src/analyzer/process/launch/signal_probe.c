#include "analyzer/process/launch/witness.h"

#include "analyzer/process/procfs/procfs.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

void witness_start(struct witness *witness)
{
    int ends[2];
    *witness = (struct witness){0};
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
        posix_spawn_file_actions_adddup2(&actions, ends[0], standard);
    char *const words[] = {"cat", NULL}, *const environment[] = {NULL};
    if (posix_spawn(&witness->pid, "/bin/cat", &actions, NULL, words, environment) == 0) {
        witness->pipe = ends[1];
    } else {
        witness->pid = 0;
        close(ends[1]);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
}

uint64_t witness_take_signals(struct witness *witness)
{
    struct procfs_status status;
    struct error ignored;
    if (!witness->pid || procfs_read_status(witness->pid, &status, &ignored) < 0)
        return 0;
    if (status.pending_signals) {
        struct witness used = *witness;
        witness_start(witness);
        witness_stop(&used);
    }
    return status.pending_signals;
}

void witness_stop(struct witness *witness)
{
    if (!witness->pid)
        return;
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    witness_forget(witness);
}

void witness_forget(struct witness *witness)
{
    close(witness->pipe);
    witness->pid = 0;
}
