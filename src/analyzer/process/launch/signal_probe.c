#include "analyzer/process/launch/signal_probe.h"

#include "analyzer/process/procfs/procfs.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

void signal_probe_start(struct signal_probe *probe)
{
    int ends[2];
    *probe = (struct signal_probe){0};
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
        posix_spawn_file_actions_adddup2(&actions, ends[0], standard);
    char *const words[] = {"cat", NULL}, *const environment[] = {NULL};
    if (posix_spawn(&probe->pid, "/bin/cat", &actions, NULL, words, environment) == 0) {
        probe->pipe = ends[1];
    } else {
        probe->pid = 0;
        close(ends[1]);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
}

uint64_t signal_probe_take_signals(struct signal_probe *probe)
{
    struct procfs_status status;
    struct error ignored;
    if (!probe->pid || procfs_read_status(probe->pid, &status, &ignored) < 0)
        return 0;
    if (status.pending_signals) {
        struct signal_probe used = *probe;
        signal_probe_start(probe);
        signal_probe_stop(&used);
    }
    return status.pending_signals;
}

void signal_probe_stop(struct signal_probe *probe)
{
    if (!probe->pid)
        return;
    kill(probe->pid, SIGKILL);
    waitpid(probe->pid, NULL, 0);
    signal_probe_forget(probe);
}

void signal_probe_forget(struct signal_probe *probe)
{
    close(probe->pipe);
    probe->pid = 0;
}
