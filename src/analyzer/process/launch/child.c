#include "analyzer/process/launch/child.h"

#include "analyzer/process/launch/signal_probe.h"
#include "analyzer/util/clock.h"
#include "shared/format/launch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_BATCH = 64 };
/* The time between readings of the resident memory is a fiftieth of the run, within these bounds.
 */
enum { SHORTEST_WATCH_MS = 5, LONGEST_WATCH_MS = 250 };

/* Opens /dev/null on any closed descriptor from 0 to 2. These close on exec, so the command still
 * finds them closed. */
static void fill_standard_descriptors(void)
{
    int filler;
    do
        filler = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (filler >= 0 && filler <= STDERR_FILENO);
    if (filler >= 0)
        close(filler);
}

int child_prepare(struct child *child, struct error *error)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &child->inherited_mask);
    /* If SIGCHLD stayed ignored, the kernel would throw the command's status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child->inherited_sigchld);
    fill_standard_descriptors();
    child->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    return child->signals < 0 ? error_set_system(error, errno, "cannot watch for signals") : 0;
}

/* systemd names the process that its sockets and its watchdog are meant for. */
static void take_over_service_variables(void)
{
    static const char *const names[] = {"LISTEN_PID", "WATCHDOG_PID"};
    char own[16];
    snprintf(own, sizeof own, "%d", getpid());
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (value && strtol(value, NULL, 10) == getppid())
            setenv(names[i], own, 1);
    }
}

static _Noreturn void become_command(const struct child *child, char *const *command,
                                     const struct file_server *server, int failure_pipe)
{
    char value[128];
    snprintf(value, sizeof value, "%d:%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":%d:%d:%" PRIu64, getpid(),
             server->run_id, server->token, server->destination->old_stamp,
             child->launches.table ? getppid() : 0, MAX(child->launches.descriptor, 0),
             server->scan_at_bytes);
    take_over_service_variables();
    sigaction(SIGCHLD, &child->inherited_sigchld, NULL);
    sigprocmask(SIG_SETMASK, &child->inherited_mask, NULL);
    if (setenv(LAUNCH_VARIABLE, value, 1) == 0)
        execvp(command[0], command);
    int code = errno;
    _exit(write(failure_pipe, &code, sizeof code) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* Closes the inherited descriptors, except stderr. Otherwise, when the command closes a pipe, the
 * reader would not see its end. Inherited descriptors are those without FD_CLOEXEC. */
static void release_inherited_descriptors(void)
{
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && descriptor != STDERR_FILENO &&
            fcntl(descriptor, F_GETFD) == 0)
            close(descriptor);
    }
    closedir(listing);
    fill_standard_descriptors();
}

int child_start(struct child *child, char *const *command, const struct file_server *server,
                int *exec_code, struct error *error)
{
    int failure_pipe[2];
    *exec_code = 0;
    if (pipe2(failure_pipe, O_CLOEXEC) != 0)
        return error_set_system(error, errno, "cannot start a process");
    child->pid = fork();
    if (child->pid == 0)
        become_command(child, command, server, failure_pipe[1]);
    int result = child->pid < 0 ? error_set_system(error, errno, "cannot start a process") : 0;
    close(failure_pipe[1]);
    if (read(failure_pipe[0], exec_code, sizeof *exec_code) > 0) {
        waitpid(child->pid, NULL, 0);
        result = error_set_system(error, *exec_code, "cannot run %s", command[0]);
    }
    close(failure_pipe[0]);
    if (result == 0)
        release_inherited_descriptors();
    return result;
}

struct relay {
    const struct child *child;
    struct signal_probe probe;
    bool asked_to_stop; /* A stop signal has arrived since the last SIGCONT. */
    int stop_signal;    /* What stopped the command; 0 once this process has stopped too. */
};

static bool is_stop_signal(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool comes_from_terminal(const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    return signal->ssi_code == SI_KERNEL &&
           (number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_stop_signal(number));
}

static void pass_on(pid_t pid, const struct signalfd_siginfo *signal, bool went_to_group)
{
    int number = (int)signal->ssi_signo;
    pid_t group = getpgid(pid);
    if (signal->ssi_code == SI_QUEUE)
        sigqueue(pid, number, (union sigval){.sival_ptr = (void *)signal->ssi_ptr});
    else if (!went_to_group)
        kill(pid, number);
    else if (group ==
             pid) /* The command made its own group, which the signal would have reached. */
        kill(-group, number);
}

static void relay_signals(struct relay *relay)
{
    struct signalfd_siginfo signals[SIGNAL_BATCH];
    ssize_t count = read(relay->child->signals, signals, sizeof signals) / (ssize_t)sizeof *signals;
    if (count <= 0 || (count == 1 && signals[0].ssi_signo == SIGCHLD))
        return;
    uint64_t group_signals = signal_probe_take_signals(&relay->probe);
    for (const struct signalfd_siginfo *signal = signals; signal < signals + count; signal++) {
        int number = (int)signal->ssi_signo;
        if (is_stop_signal(number) || number == SIGCONT)
            relay->asked_to_stop = number != SIGCONT;
        if (number != SIGCHLD)
            pass_on(relay->child->pid, signal,
                    comes_from_terminal(signal) || (group_signals >> (number - 1) & 1));
    }
}

/* Whether a shell waits for this job and has given it the terminal. */
static bool is_foreground_job(pid_t pid)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (terminal < 0)
        return false;
    bool result = getpgrp() == getpid() && tcgetpgrp(terminal) == getpgid(pid);
    close(terminal);
    return result;
}

/* The signal is raised while it is blocked, and let through only if the command is still stopped.
 * So a SIGCONT either shows in the command's state or cancels the signal, and is never missed. */
static void stop_with_command(pid_t pid, int stop_signal)
{
    int number = is_stop_signal(stop_signal) ? stop_signal : SIGTSTP;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    siginfo_t change = {0};
    waitid(P_PID, (id_t)pid, &change, WEXITED | WCONTINUED | WNOHANG | WNOWAIT);
    if (change.si_pid)
        signal(number, SIG_IGN); /* This discards the pending signal. */
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

/* Returns true once the command has ended. As the first process of a container, this one is also
 * the parent of every orphan. */
static bool collect_changes(struct relay *relay, int *status)
{
    for (pid_t pid; (pid = waitpid(-1, status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        bool has_ended = WIFEXITED(*status) || WIFSIGNALED(*status);
        if (pid == relay->probe.pid && has_ended)
            signal_probe_forget(&relay->probe);
        if (pid != relay->child->pid)
            continue;
        if (has_ended)
            return true;
        relay->stop_signal = WIFSTOPPED(*status) ? WSTOPSIG(*status) : 0;
    }
    return false;
}

int child_wait(struct child *child, struct file_server *server)
{
    struct relay relay = {.child = child};
    struct pollfd sources[] = {{child->signals, POLLIN, 0}, {server->socket, POLLIN, 0}};
    int status;
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    child->watch.pid = child->pid;
    signal_probe_start(&relay.probe);
    while (!collect_changes(&relay, &status)) {
        /* If only the command was sent the stop signal, only it will be sent SIGCONT, so this
         * process must keep running. */
        if (relay.stop_signal && (relay.asked_to_stop || is_foreground_job(child->pid))) {
            stop_with_command(child->pid, relay.stop_signal);
            relay.stop_signal = 0;
        }
        uint64_t period_ms = (clock_ns(CLOCK_MONOTONIC) - start_ns) / 1000000 / 50;
        period_ms = MIN(MAX(period_ms, SHORTEST_WATCH_MS), LONGEST_WATCH_MS);
        if (poll(sources, sizeof sources / sizeof *sources, (int)period_ms) == 0)
            resident_watch_read(&child->watch);
        relay_signals(&relay);
        file_server_answer(server);
    }
    signal_probe_stop(&relay.probe);
    return status;
}
