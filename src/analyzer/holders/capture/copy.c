#include "analyzer/holders/capture/copy.h"

#include "analyzer/process/attach/injection.h"
#include "analyzer/process/attach/safe_point.h"
#include "analyzer/process/procfs/procfs.h"
#include "analyzer/util/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL_PATIENCE_NS 60000000000ULL
#define STOP_PATIENCE_NS 1000000000ULL

enum { MOST_COLLECTING_ROUNDS = 20, PTRACE_GET_RSEQ = 0x420f, RSEQ_SECTION_OFFSET = 8 };

const char *copy_prepare(struct frozen_copy *copy, const struct target *process)
{
    struct error ignored;
    *copy = (struct frozen_copy){0};
    return target_open(&copy->target, process->tid, process->title, NULL, &ignored) == 0
               ? NULL
               : "calls can be made only in a program that uses the shared glibc";
}

/* The kernel would abort such a section, but an injected call makes it forget to. */
static bool is_in_restartable_sequence(const struct target *target, const struct tracee *tracee)
{
    uint64_t configuration[3] = {0}, section = 0;
    tracee_request(tracee, PTRACE_GET_RSEQ, sizeof configuration, (uintptr_t)configuration);
    target_read(target, configuration[0] + RSEQ_SECTION_OFFSET, &section, sizeof section);
    return section && !position_is_waiting(&tracee->position);
}

/* A filter that this command has too, such as a container's, lets ordinary programs fork. */
static bool may_fork(pid_t tid)
{
    struct procfs_status status, own;
    struct error ignored;
    return procfs_read_status(tid, &status, &ignored) == 0 && !status.has_shadow_stack &&
           procfs_read_status(getpid(), &own, &ignored) == 0 &&
           status.seccomp_mode == own.seccomp_mode && status.seccomp_filters == own.seccomp_filters;
}

/* The runtime's functions make only system calls, so the thread may be anywhere, even in malloc. */
static bool can_call(struct target *target, const struct tracee *tracee)
{
    return !is_in_restartable_sequence(target, tracee) && safe_point_has_room(target, tracee) &&
           may_fork(tracee->tid);
}

/* The function stores its result at the address that it is given. Returns that, or -errno. */
static int64_t call(const struct target *target, const struct tracee *tracee, uint64_t function)
{
    struct injection injection;
    int64_t result =
        injection_begin(&injection, target, tracee, clock_ns(CLOCK_MONOTONIC) + CALL_PATIENCE_NS);
    if (result < 0)
        return result;
    result = injection_call(&injection, (struct injected_call){function, {injection.scratch}});
    if (result == 0 && !target_read(target, injection.scratch, &result, sizeof result))
        result = -EFAULT;
    injection_end(&injection);
    return result;
}

static bool is_the_copy(pid_t candidate, pid_t parent, pid_t own_pid)
{
    struct procfs_status status;
    struct error ignored;
    return candidate > 0 && procfs_read_status(candidate, &status, &ignored) == 0 &&
           status.parent == parent && status.own_pid == own_pid;
}

/* The process may be in a PID namespace of its own. */
static pid_t find_copy(pid_t parent, pid_t own_pid)
{
    if (is_the_copy(own_pid, parent, own_pid))
        return own_pid;
    pid_t found = 0;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && !found && (entry = readdir(processes));) {
        pid_t candidate = (pid_t)strtol(entry->d_name, NULL, 10);
        found = is_the_copy(candidate, parent, own_pid) ? candidate : 0;
    }
    if (processes)
        closedir(processes);
    return found;
}

/* Should memory run out after all, the kernel is to kill the copy and not the process. */
static bool take_charge(pid_t pid)
{
    int score = procfs_open(pid, O_WRONLY, "oom_score_adj");
    if (score >= 0) {
        dprintf(score, "1000");
        close(score);
    }
    const struct tracee copy = {.tid = pid};
    return tracee_request(&copy, PTRACE_SEIZE, 0, PTRACE_O_EXITKILL) == 0 &&
           tracee_request(&copy, PTRACE_INTERRUPT, 0, 0) == 0;
}

const char *copy_make(struct frozen_copy *copy, const struct address_space *space, pid_t pid,
                      const struct capture_threads *threads)
{
    const struct tracee *tracee = NULL;
    for (size_t i = 0; !tracee && i < threads->count; i++)
        if (threads->items[i].is_stopped && can_call(&copy->target, &threads->items[i].tracee))
            tracee = &threads->items[i].tracee;
    if (!tracee)
        return "each thread has a seccomp filter, or a stack on which no call can be made";
    int64_t own_pid = call(&copy->target, tracee, space->make_copy);
    if (own_pid <= 0)
        return "the kernel did not let it fork";
    pid_t found = find_copy(pid, (pid_t)own_pid);
    if (!found || !take_charge(found))
        return "its copy could not be traced";
    copy->pid = found;
    return NULL;
}

static bool collect_on(struct frozen_copy *copy, const struct address_space *space, pid_t tid,
                       bool takes_running)
{
    struct tracee tracee;
    enum thread_activity activity = safe_point_observe(tid);
    if ((activity != ACTIVITY_WAITING && (activity != ACTIVITY_RUNNING || !takes_running)) ||
        tracee_seize(&tracee, tid, clock_ns(CLOCK_MONOTONIC) + STOP_PATIENCE_NS) < 0)
        return false;
    bool is_done =
        can_call(&copy->target, &tracee) && call(&copy->target, &tracee, space->collect_copy) >= 0;
    tracee_release(&tracee);
    return is_done;
}

/* If this fails, the dead copy keeps its PID until the next scan, and nothing else. */
static void collect(struct frozen_copy *copy, const struct address_space *space, pid_t pid)
{
    struct procfs_threads tids = {0};
    struct error ignored;
    bool is_done = false;
    for (int round = 0; !is_done && round < MOST_COLLECTING_ROUNDS; round++) {
        is_done =
            !target_is_current(&copy->target) || procfs_read_threads(pid, &tids, &ignored) < 0;
        for (size_t i = 0; !is_done && i < tids.count; i++)
            is_done = collect_on(copy, space, tids.items[i], round > 0);
    }
    free(tids.items);
}

void copy_end(struct frozen_copy *copy, const struct address_space *space, pid_t pid)
{
    if (copy->pid) {
        int status;
        kill(copy->pid, SIGKILL);
        while (waitpid(copy->pid, &status, __WALL) > 0 && WIFSTOPPED(status)) {
        }
        collect(copy, space, pid);
    }
    copy->pid = 0;
}

void copy_free(struct frozen_copy *copy)
{
    if (copy->target.tid)
        target_close(&copy->target);
}
