#include "runtime/lost/stop.h"

#include "runtime/os/memory.h"
#include "runtime/os/sys.h"
#include "shared/base/stat.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <time.h>

enum {
    GLIBC_SIGSETXID = 33,
    POLL_NS = 200 * 1000,
    /* In a task's flags: an io_uring or vhost worker, which never runs the program's code. */
    KERNEL_WORKER_FLAGS = 0x10 | 0x4000,
};

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* libc's sigaction refuses this signal, so the system call is made with the kernel's struct. */
struct kernel_sigaction {
    signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static signal_handler *glibc_handler;
static uint32_t is_holding;
static struct memory memory;
static struct arena records = {&memory, MEMORY_COPIED_ON_FORK, 16, NULL};

/* The kernel restarts most calls after a handler, but sleep, poll and a few more fail with EINTR.
 * Such a thread waits here first, so that the process has nearly always ended before it sees that.
 */
static void linger(void)
{
    const struct timespec pause = {.tv_sec = 1};
    SYS_CALL(nanosleep, &pause, NULL);
}

/* The handler stays installed, since a thread that did not answer may still get the signal later.
 */
static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_QUEUE || info->si_pid != SYS_CALL(getpid)) {
        glibc_handler(number, info, context);
        return;
    }
    struct stopped_thread *thread = info->si_value.sival_ptr;
    PUBLISH(thread->context, context);
    while (LOAD_ACQUIRE(is_holding))
        SYS_CALL(futex, &is_holding, FUTEX_WAIT_PRIVATE, true, NULL);
    if (arch_interrupted(context).result == -EINTR)
        linger();
}

/* glibc sets its action up with the first pthread_create. Only the handler and the mask change. */
static bool install_handler(void)
{
    struct kernel_sigaction action = {0};
    SYS_CALL(rt_sigaction, GLIBC_SIGSETXID, NULL, &action, sizeof action.mask);
    if (action.handler == on_signal)
        return true;
    if (!(action.flags & SA_SIGINFO))
        return false;
    glibc_handler = action.handler;
    action.handler = on_signal;
    action.mask = UINT64_MAX;
    return SYS_CALL(rt_sigaction, GLIBC_SIGSETXID, &action, NULL, sizeof action.mask) == 0;
}

static bool is_absent(uint32_t tid)
{
    long pid = SYS_CALL(getpid);
    if (SYS_CALL(tgkill, pid, tid, 0) == -ESRCH)
        return true;
    char path_buffer[64], stat[STAT_BYTES];
    struct text path = TEXT_IN(path_buffer);
    text_add(&path, "/proc/self/task/");
    text_add_decimal(&path, tid);
    text_add(&path, "/stat");
    sys_read_file(path.data, stat, sizeof stat);
    const char *state = stat_field(stat, STAT_STATE);
    return state &&
           (*state == 'Z' || *state == 'X' || stat_number(stat, STAT_FLAGS) & KERNEL_WORKER_FLAGS);
}

static bool blame_thread(struct text *problem, uint32_t tid, const char *what)
{
    text_add(problem, "thread ");
    text_add_decimal(problem, tid);
    text_add(problem, what);
    return false;
}

static bool ask_to_stop(struct stopped_thread **threads, uint32_t tid, struct text *problem)
{
    struct stopped_thread *thread = arena_allocate(&records, sizeof *thread);
    if (!thread)
        return blame_thread(problem, tid, " cannot be stopped, for lack of memory");
    *thread = (struct stopped_thread){.next = *threads, .tid = tid, .is_absent = is_absent(tid)};
    *threads = thread;
    if (thread->is_absent)
        return true;
    if (!install_handler())
        return blame_thread(problem, tid, " cannot be stopped: pthread_create did not make it");
    siginfo_t info = {.si_signo = GLIBC_SIGSETXID, .si_code = SI_QUEUE};
    info.si_pid = (pid_t)SYS_CALL(getpid);
    info.si_value.sival_ptr = thread;
    long result = SYS_CALL(rt_tgsigqueueinfo, info.si_pid, tid, GLIBC_SIGSETXID, &info);
    return result == 0 || result == -ESRCH ||
           blame_thread(problem, tid, " cannot be stopped: the kernel refused to signal it");
}

static bool is_listed(const struct stopped_thread *thread, uint64_t tid)
{
    while (thread && thread->tid != tid)
        thread = thread->next;
    return thread;
}

static bool ask_all_in(int directory, struct stopped_thread **threads, struct text *problem)
{
    const uint64_t own_tid = (uint64_t)SYS_CALL(gettid);
    char entries[1024] __attribute__((aligned(8))) = {0};
    for (long bytes; (bytes = SYS_CALL(getdents64, directory, entries, sizeof entries)) > 0;) {
        for (long offset = 0; offset < bytes;) {
            const struct dirent64 *entry = (const struct dirent64 *)&entries[offset];
            const char *name = entry->d_name;
            uint64_t tid;
            offset += entry->d_reclen;
            if (text_scan_number(&name, 10, &tid) && tid != own_tid && !is_listed(*threads, tid) &&
                !ask_to_stop(threads, tid, problem))
                return false;
        }
    }
    return true;
}

static bool ask_new_threads(struct stopped_thread **threads, struct text *problem)
{
    int directory = sys_open("/proc/self/task", O_RDONLY | O_DIRECTORY);
    if (directory < 0) {
        text_add(problem, directory == -EMFILE ? "it has no file descriptor left"
                                               : "/proc/self/task cannot be read");
        return false;
    }
    bool is_done = ask_all_in(directory, threads, problem);
    sys_close(directory);
    return is_done;
}

static bool wait_until_stopped(struct stopped_thread *thread, struct text *problem)
{
    const struct timespec pause = {.tv_nsec = POLL_NS};
    uint64_t deadline_ns = sys_clock_ns(CLOCK_MONOTONIC) + STOP_PATIENCE_NS;
    while (!thread->is_absent && !LOAD_ACQUIRE(thread->context)) {
        if (sys_clock_ns(CLOCK_MONOTONIC) > deadline_ns)
            return blame_thread(problem, thread->tid,
                                " did not stop: it blocks signals past libc, or is stuck in the "
                                "kernel");
        SYS_CALL(nanosleep, &pause, NULL);
        thread->is_absent = is_absent(thread->tid);
    }
    return true;
}

/* A /proc that belongs to another PID namespace knows the threads by other numbers. */
static bool proc_has_own_numbers(void)
{
    char link[32];
    const char *cursor = link;
    uint64_t pid;
    return sys_read_link("/proc/self", link, sizeof link) > 0 &&
           text_scan_number(&cursor, 10, &pid) && pid == (uint64_t)SYS_CALL(getpid);
}

/* Only a running thread can make another, so the list is whole once a round finds nothing new. */
bool stop_other_threads(struct stopped_thread **threads, struct text *problem)
{
    if (!proc_has_own_numbers()) {
        text_add(problem, "/proc is not mounted, or is that of another PID namespace");
        return false;
    }
    PUBLISH(is_holding, true);
    struct stopped_thread *all = NULL, *earlier;
    do {
        earlier = all;
        if (!ask_new_threads(&all, problem))
            return false;
        for (struct stopped_thread *thread = all; thread != earlier; thread = thread->next) {
            if (!wait_until_stopped(thread, problem))
                return false;
        }
    } while (all != earlier);
    *threads = all;
    return true;
}

void stop_release_threads(void)
{
    PUBLISH(is_holding, false);
    SYS_CALL(futex, &is_holding, FUTEX_WAKE_PRIVATE, INT_MAX);
}
