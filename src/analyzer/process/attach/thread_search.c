#include "analyzer/process/attach/thread_search.h"

#include "analyzer/process/attach/safe_point.h"
#include "analyzer/process/attach/seccomp.h"
#include "analyzer/process/procfs/procfs.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/files.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define SECOND_NS 1000000000ULL
#define JOB_PATIENCE_NS (10 * SECOND_NS)

/* Before a job is run again, the process is left alone for a multiple of the time that it took. */
enum { PAUSE_NS = 200 * 1000, REST_PER_JOB = 4 };

struct search {
    const struct thread_request *request;
    struct error *error;
    uint64_t start_ns, patience_ns;
    struct procfs_threads threads;
    struct target target;
    bool has_target;
    uint64_t sweep_count;
    uint64_t job_ns; /* How long the job of this sweep took; 0 if none has run. */
};

/* Ends the message that begins "cannot attach to process 4242 (app): ". */
static int refuse(const struct search *search, int code, const char *reason)
{
    return error_set(search->error, code, "cannot attach to %s: %s", search->request->title,
                     reason);
}

static int explain_denial(const struct search *search)
{
    return refuse(search, EPERM, procfs_explain_ptrace_denial(search->request->pid));
}

/* Retries for one second only. These states are lasting, unless another heaptally is just now
 * attaching or detaching. */
static int refuse_after_a_second(struct search *search, const char *reason)
{
    search->patience_ns = SECOND_NS;
    return refuse(search, EAGAIN, reason);
}

static int seize(struct search *search, pid_t tid, struct tracee *tracee)
{
    struct procfs_status status;
    struct error ignored;
    int result = tracee_seize(tracee, tid, clock_ns(CLOCK_MONOTONIC) + JOB_PATIENCE_NS);
    if (result == 0)
        return 0;
    if (result == -EBUSY)
        return refuse_after_a_second(search,
                                     "it is suspended; let it go on first, with 'kill -CONT'");
    if (result == -ETIMEDOUT)
        return refuse(search, ETIMEDOUT, "a thread of it is stuck in the kernel");
    if (result != -EPERM || procfs_read_status(tid, &status, &ignored) < 0 ||
        strchr("ZX", status.state))
        return -EAGAIN;
    if (status.tracer)
        return refuse_after_a_second(search,
                                     "a debugger or tracer is attached to it; detach that first");
    /* A tracer may have just left. */
    explain_denial(search);
    search->patience_ns = SECOND_NS;
    return -EAGAIN;
}

/* A filter that this command runs under too is a container's, which lets ordinary programs run. */
static bool shares_our_filters(pid_t tid, const struct procfs_status *status)
{
    char path[32];
    struct procfs_status own;
    struct error ignored;
    snprintf(path, sizeof path, "/proc/%d/ns/mnt", tid);
    return procfs_read_status(getpid(), &own, &ignored) == 0 &&
           own.seccomp_filters == status->seccomp_filters &&
           files_are_same(path, "/proc/self/ns/mnt");
}

static int check_filters(struct search *search, pid_t tid, const struct procfs_status *status)
{
    struct tracee tracee;
    const char *forbidden;
    int result = seize(search, tid, &tracee);
    if (result < 0)
        return result;
    result = seccomp_examine(&tracee, &forbidden, search->request->harmful_calls);
    tracee_release(&tracee);
    if (result == -ESRCH)
        return -EAGAIN;
    if (result < 0 && !shares_our_filters(tid, status))
        return refuse(search, EPERM,
                      "it has a seccomp filter, which might kill it for the tracker's system "
                      "calls and which only root can read; use sudo, or --ignore-seccomp");
    if (!forbidden)
        return 0;
    return error_set(search->error, EPERM,
                     "cannot attach to %s: its seccomp filter forbids %s, which the tracker needs",
                     search->request->title, forbidden);
}

/* Every thread will run the tracker. Threads with equally many filters are assumed to share them.
 */
static int check_threads(struct search *search)
{
    uint32_t checked_filters = 0;
    for (size_t i = 0; i < search->threads.count; i++) {
        struct procfs_status status;
        struct error ignored;
        if (procfs_read_status(search->threads.items[i], &status, &ignored) < 0 ||
            status.state == 'Z')
            continue;
        if (status.has_shadow_stack)
            return refuse(search, ENOTSUP, "it has a shadow stack, which forbids injected calls");
        if (status.seccomp_mode == SECCOMP_MODE_STRICT)
            return refuse(search, EPERM, "it is in seccomp's strict mode, and would be killed");
        if (search->request->ignores_seccomp || !status.seccomp_filters ||
            status.seccomp_filters == checked_filters)
            continue;
        int result = check_filters(search, search->threads.items[i], &status);
        if (result < 0)
            return result;
        checked_filters = status.seccomp_filters;
    }
    return 0;
}

static pid_t living_thread(const struct search *search)
{
    struct procfs_status status;
    struct error ignored;
    for (size_t i = 0; i < search->threads.count; i++) {
        if (procfs_read_status(search->threads.items[i], &status, &ignored) == 0 &&
            status.state != 'Z')
            return search->threads.items[i];
    }
    return search->request->pid;
}

static int inspect(struct search *search)
{
    pid_t tid = living_thread(search);
    if (search->has_target && search->target.tid == tid && target_is_current(&search->target))
        return 0;
    target_close(&search->target);
    int result = target_open(&search->target, tid, search->request->title,
                             search->request->malloc_code, search->error);
    if (result == -EACCES || result == -EPERM)
        result = explain_denial(search);
    else if (result == -ENOENT || result == -ESRCH)
        result = -EAGAIN;
    if (result == 0)
        result = check_threads(search);
    search->has_target = result == 0;
    return result;
}

static int run_job(struct search *search, const struct tracee *tracee)
{
    const struct thread_request *request = search->request;
    struct injection injection;
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    if (injection_begin(&injection, &search->target, tracee, start_ns + JOB_PATIENCE_NS) < 0)
        return refuse(search, EAGAIN, "the state of its threads cannot be saved");
    int result = request->job(&injection, &search->target, request->context, search->error);
    injection_end(&injection);
    search->job_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    if (injection.failure == -ETIMEDOUT)
        return refuse(search, ETIMEDOUT,
                      "a call in it did not return, so it is suspended or stuck; its thread will "
                      "go on by itself");
    return injection.failure ? refuse(search, EAGAIN, "its threads keep ending") : result;
}

static int try_thread(struct search *search, pid_t tid)
{
    struct tracee tracee;
    int result = seize(search, tid, &tracee);
    if (result < 0)
        return result;
    const char *objection = safe_point_objection(&search->target, &tracee);
    if (objection)
        result = error_set(search->error, EAGAIN,
                           "cannot attach to %s: no thread came to a safe point, and the last one "
                           "was %s; try again",
                           search->request->title, objection);
    else
        result = run_job(search, &tracee);
    if (result != -ETIMEDOUT)
        tracee_release(&tracee);
    return result;
}

/* A waiting thread is tried first: it has no work to delay, and rarely holds a lock. */
static int sweep(struct search *search)
{
    int result = procfs_read_threads(search->request->pid, &search->threads, search->error);
    if (result == 0)
        result = inspect(search);
    if (result < 0 || (search->request->needs_agent && !search->target.agent_entry))
        return result;
    bool takes_running = search->sweep_count++ > 0;
    result = -EAGAIN;
    for (size_t i = 0; i < search->threads.count && result == -EAGAIN && !search->job_ns; i++) {
        enum thread_activity activity = safe_point_observe(search->threads.items[i]);
        if (activity == ACTIVITY_WAITING || (activity == ACTIVITY_RUNNING && takes_running))
            result = try_thread(search, search->threads.items[i]);
    }
    return result;
}

static bool pause_unless_cancelled(struct search *search)
{
    struct pollfd cancel = {.fd = search->request->cancel, .events = POLLIN};
    uint64_t pause_ns = MIN(PAUSE_NS + REST_PER_JOB * search->job_ns, SECOND_NS - 1);
    search->job_ns = 0;
    return ppoll(&cancel, 1, &(struct timespec){.tv_nsec = (long)pause_ns}, NULL) <= 0;
}

int thread_search_run(const struct thread_request *request, struct error *error)
{
    struct search search = {.request = request,
                            .error = error,
                            .start_ns = clock_ns(CLOCK_MONOTONIC),
                            .patience_ns = request->patience_ns,
                            .target.memory = -1};
    refuse(&search, EAGAIN,
           "all its threads are in the middle of a transfer, or stuck in the kernel; try again");
    int result;
    while ((result = sweep(&search)) == -EAGAIN &&
           clock_ns(CLOCK_MONOTONIC) - search.start_ns < search.patience_ns) {
        if (!pause_unless_cancelled(&search)) {
            result = refuse(&search, ECANCELED, "interrupted while waiting for a safe point");
            break;
        }
    }
    target_close(&search.target);
    free(search.threads.items);
    return result;
}
