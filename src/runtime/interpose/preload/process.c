/* The calls by which a process ends, forks or names a thread without libc telling anyone. */
#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/start.h"
#include "runtime/lost/lost.h"
#include "runtime/tracker/threads.h"

#include <stdarg.h>

/* The parent leaves through libc's internal _exit. */
EXPORTED int daemon(int keep_directory, int keep_descriptors)
{
    hooks_ensure_started();
    tracker_before_leaving(FORMAT_STATE_EXITED);
    int result = next.daemon(keep_directory, keep_descriptors);
    tracker_after_staying();
    return result;
}

/* This is declared as returning, so that it ends in a jump and exit handlers do not have it in
 * their stacks. */
EXPORTED void exit_hook(int status) __asm__("exit");
void exit_hook(int status)
{
    EXIT_POINT_NOTE_CALLER();
    hooks_ensure_started();
    void (*volatile next_exit)(int) = next.exit;
    next_exit(status);
}

EXPORTED void _exit(int status)
{
    EXIT_POINT_NOTE_CALLER();
    hooks_ensure_started();
    tracker_note_exit(status & 0xff);
    sandbox_swap_vfork_filters(0);
    next._exit(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status) __attribute__((alias("_exit")));

EXPORTED pid_t _Fork(void)
{
    hooks_ensure_started();
    pid_t pid = next._Fork();
    if (pid == 0)
        tracker_after_fork_in_child();
    return pid;
}

EXPORTED int pthread_setname_np(pthread_t thread, const char *name)
{
    hooks_ensure_started();
    int result = next.pthread_setname_np(thread, name);
    struct tracker *tracker = tracker_current();
    if (result == 0 && tracker)
        threads_rename(tracker, (uintptr_t)thread, name);
    return result;
}

/* glibc's pthread_atfork calls this. Without a wiped page, the tracker's handler has to be the
 * first to run in a child, because the others may allocate. */
EXPORTED int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                               void *module)
{
    hooks_ensure_started();
    if (LOAD(memory_survives_fork))
        tracker_install_handlers();
    return next.__register_atfork(prepare, parent, child, module);
}

struct clone_start {
    int (*function)(void *);
    void *argument;
};

static int start_clone(void *context)
{
    const struct clone_start *start = context;
    tracker_after_fork_in_child();
    return start->function(start->argument);
}

EXPORTED int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
    va_list rest;
    va_start(rest, argument);
    pid_t *parent_tid = va_arg(rest, pid_t *);
    void *tls = va_arg(rest, void *);
    pid_t *child_tid = va_arg(rest, pid_t *);
    va_end(rest);
    hooks_ensure_started();
    struct clone_start start = {function, argument};
    bool must_tell = function && !(flags & (CLONE_VM | CLONE_SETTLS)) && LOAD(memory_survives_fork);
    return next.clone(must_tell ? start_clone : function, stack, flags,
                      must_tell ? &start : argument, parent_tid, tls, child_tid);
}

/* Often only the kernel points to a signal stack. This copy lets the scan for lost blocks see it.
 */
EXPORTED int sigaltstack(const stack_t *stack, stack_t *old_stack)
{
    static __thread __attribute__((tls_model("initial-exec"))) void *volatile signal_stack;
    hooks_ensure_started();
    int result = next.sigaltstack(stack, old_stack);
    if (result == 0 && stack)
        signal_stack = stack->ss_flags & SS_DISABLE ? NULL : stack->ss_sp;
    (void)signal_stack;
    return result;
}
