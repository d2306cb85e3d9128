/* prctl and syscall, through which a program installs seccomp filters, names a thread, or forks
 * without running the fork handlers. */
#include "runtime/interpose/preload/environment.h"
#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/start.h"
#include "runtime/tracker/confinement.h"
#include "runtime/tracker/threads.h"

#include <stdarg.h>

/* system and popen start a program without a call that can be hooked, and give it `environ`. Where
 * mmap is forbidden, no such program could be loaded. */
static void add_filters_to_environ(void)
{
    static struct memory memory;
    size_t bytes = confinement_is_vfork_child() ? 0 : environment_copy_bytes(environ);
    if (!bytes || !SANDBOX_PERMITS(mmap, 0, (long)bytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1))
        return;
    void *buffer = memory_map(&memory, bytes, MEMORY_COPIED_ON_FORK);
    if (buffer)
        PUBLISH(environ, environment_copy(environ, buffer, bytes));
}

static bool may_fork(long number)
{
#ifdef SYS_fork
    if (number == SYS_fork)
        return true;
#endif
    return number == SYS_clone || number == SYS_clone3;
}

/* For a call that has succeeded. The argument of clone3 starts with the flags. */
static bool shares_memory(long number, long first_argument)
{
    return (number == SYS_clone && first_argument & CLONE_VM) ||
           (number == SYS_clone3 && *(const long *)first_argument & CLONE_VM);
}

static void after_call(const struct confinement *confinement, long number, const long *arguments,
                       long result)
{
    if (confinement_end(confinement, result))
        add_filters_to_environ();
    struct tracker *tracker = tracker_current();
    if (tracker && result == 0 && number == SYS_prctl && (int)arguments[0] == PR_SET_NAME)
        threads_rename(tracker, (uintptr_t)pthread_self(), (const char *)arguments[1]);
    if (result == 0 && may_fork(number) && !shares_memory(number, arguments[0]))
        tracker_after_fork_in_child();
}

EXPORTED int prctl(int option, ...)
{
    long values[5] = {option};
    va_list rest;
    va_start(rest, option);
    for (size_t i = 1; i < sizeof values / sizeof *values; i++)
        values[i] = va_arg(rest, long);
    va_end(rest);
    hooks_ensure_started();
    struct confinement confinement = confinement_begin(SYS_prctl, values);
    int result = next.prctl(option, values[1], values[2], values[3], values[4]);
    after_call(&confinement, SYS_prctl, values, result);
    return result;
}

static __attribute__((noinline)) long watched_syscall(long number, long a, long b, long c, long d,
                                                      long e, long f)
{
    const long arguments[] = {a, b, c};
    struct confinement confinement = confinement_begin(number, arguments);
    long result = next.syscall(number, a, b, c, d, e, f);
    after_call(&confinement, number, arguments, result);
    return result;
}

/* Like libc's function, this takes six arguments whether the caller has passed them or not. It
 * usually ends in a jump, so that calls which change the stack work as they do without it. */
EXPORTED long syscall_hook(long number, long a, long b, long c, long d, long e,
                           long f) __asm__("syscall");
long syscall_hook(long number, long a, long b, long c, long d, long e, long f)
{
    hooks_ensure_started();
    if (number == SYS_seccomp || number == SYS_prctl ||
        (LOAD(memory_survives_fork) && may_fork(number)))
        return watched_syscall(number, a, b, c, d, e, f);
    return next.syscall(number, a, b, c, d, e, f);
}
