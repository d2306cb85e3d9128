/* The calls by which a process ends, forks, confines itself or names a thread without libc telling
 * anyone. */
#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/start.h"
#include "runtime/lost/lost.h"
#include "runtime/tracker/threads.h"

#include <alloca.h>
#include <stdarg.h>

/* For a call that returns only if it fails. */
#define RETURN_IF_STAYING(state, call)                                                             \
    do {                                                                                           \
        hooks_ensure_started();                                                                    \
        tracker_before_leaving(state);                                                             \
        int result = next.call;                                                                    \
        tracker_after_staying();                                                                   \
        return result;                                                                             \
    } while (0)

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
    RETURN_IF_STAYING(FORMAT_STATE_REPLACED, execve(path, arguments, environment));
}

EXPORTED int execv(const char *path, char *const arguments[])
{
    RETURN_IF_STAYING(FORMAT_STATE_REPLACED, execv(path, arguments));
}

EXPORTED int execvp(const char *file, char *const arguments[])
{
    RETURN_IF_STAYING(FORMAT_STATE_REPLACED, execvp(file, arguments));
}

EXPORTED int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    RETURN_IF_STAYING(FORMAT_STATE_REPLACED, execvpe(file, arguments, environment));
}

EXPORTED int execveat(int directory, const char *path, char *const arguments[],
                      char *const environment[], int flags)
{
    RETURN_IF_STAYING(FORMAT_STATE_REPLACED,
                      execveat(directory, path, arguments, environment, flags));
}

EXPORTED int fexecve(int fd, char *const arguments[], char *const environment[])
{
    RETURN_IF_STAYING(FORMAT_STATE_REPLACED, fexecve(fd, arguments, environment));
}

typedef int exec_function(const char *, char *const[], char *const[]);

/* Turns the arguments of execl and its kin into an array. */
static int exec_list(exec_function *exec, const char *file, const char *first, va_list rest,
                     bool has_environment)
{
    size_t count = 0;
    va_list counted;
    va_copy(counted, rest);
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);

    char **arguments = alloca((count + 1) * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(file, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_EXEC_LIST(name, exec, has_environment)                                              \
    EXPORTED int name(const char *file, const char *first, ...)                                    \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(exec, file, first, rest, has_environment);                          \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_EXEC_LIST(execl, execve, false)
DEFINE_EXEC_LIST(execle, execve, true)
DEFINE_EXEC_LIST(execlp, execvpe, false)

/* The parent leaves through libc's internal _exit. */
EXPORTED int daemon(int keep_directory, int keep_descriptors)
{
    RETURN_IF_STAYING(FORMAT_STATE_EXITED, daemon(keep_directory, keep_descriptors));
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

static void note_name(pthread_t thread, const char *name)
{
    struct tracker *tracker = tracker_current();
    if (tracker)
        threads_rename(tracker, (uintptr_t)thread, name);
}

EXPORTED int pthread_setname_np(pthread_t thread, const char *name)
{
    hooks_ensure_started();
    int result = next.pthread_setname_np(thread, name);
    if (result == 0)
        note_name(thread, name);
    return result;
}

/* A child of vfork that confines itself shares this memory, but not its filter, with its parent. */
static void note_sandbox(void)
{
    const struct tracker *tracker = tracker_current();
    if (!tracker || tracker->pid == SYS_CALL(getpid))
        sys_note_sandbox();
}

EXPORTED int prctl(int option, ...)
{
    unsigned long values[4];
    va_list rest;
    va_start(rest, option);
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        values[i] = va_arg(rest, unsigned long);
    va_end(rest);
    hooks_ensure_started();
    if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP)
        note_sandbox();
    int result = next.prctl(option, values[0], values[1], values[2], values[3]);
    if (result == 0 && option == PR_SET_NAME)
        note_name(pthread_self(), (const char *)values[0]);
    return result;
}
