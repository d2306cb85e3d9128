/* The calls that start another program. They end the profile if that program replaces this one, and
 * fit the environment to it. Each is noted, so that a program which then runs without heaptally
 * does not go unmentioned. */
#include "runtime/interpose/preload/environment.h"
#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/start.h"
#include "runtime/output/launches.h"

#include <alloca.h>
#include <fcntl.h>
#include <stdarg.h>

/* Declares `launch`, and replaces the variable `environment`. The copy is on the stack, as a child
 * of vfork needs it. The arguments are the fields of the program's name. */
#define BEGIN_LAUNCH(directory, file, searches_path)                                               \
    hooks_ensure_started();                                                                        \
    struct launch launch;                                                                          \
    launches_begin(&launch, directory, file, environment);                                         \
    size_t bytes = environment_without_preload_bytes(                                              \
        environment, (struct program_name){directory, file, searches_path});                       \
    if (bytes)                                                                                     \
        environment = environment_without_preload(environment, alloca(bytes), bytes);              \
    bytes = environment_copy_bytes(environment);                                                   \
    if (bytes)                                                                                     \
    environment = environment_copy(environment, alloca(bytes), bytes)

/* For a call that returns only if it fails. */
#define REPLACE_PROGRAM(call, ...)                                                                 \
    BEGIN_LAUNCH(__VA_ARGS__);                                                                     \
    tracker_before_exec(launch.path, launch.drops_runtime);                                        \
    uint64_t vfork_filters = sandbox_swap_vfork_filters(0);                                        \
    int result = next.call;                                                                        \
    sandbox_swap_vfork_filters(vfork_filters);                                                     \
    tracker_after_staying();                                                                       \
    launches_cancel(&launch);                                                                      \
    return result

typedef int exec_function(const char *, char *const[], char *const[]);

static int exec_path(const char *path, char *const arguments[], char *const environment[])
{
    REPLACE_PROGRAM(execve(path, arguments, environment), AT_FDCWD, path, false);
}

static int exec_search(const char *file, char *const arguments[], char *const environment[])
{
    REPLACE_PROGRAM(execvpe(file, arguments, environment), AT_FDCWD, file, true);
}

EXPORTED exec_function execve __attribute__((alias("exec_path")));
EXPORTED exec_function execvpe __attribute__((alias("exec_search")));

EXPORTED int execv(const char *path, char *const arguments[])
{
    return exec_path(path, arguments, environ);
}

EXPORTED int execvp(const char *file, char *const arguments[])
{
    return exec_search(file, arguments, environ);
}

EXPORTED int execveat(int directory, const char *path, char *const arguments[],
                      char *const environment[], int flags)
{
    REPLACE_PROGRAM(execveat(directory, path, arguments, environment, flags), directory, path,
                    false);
}

EXPORTED int fexecve(int fd, char *const arguments[], char *const environment[])
{
    REPLACE_PROGRAM(fexecve(fd, arguments, environment), fd, "", false);
}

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

#define DEFINE_SPAWN(name, searches_path)                                                          \
    EXPORTED int name(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,     \
                      const posix_spawnattr_t *attributes, char *const arguments[],                \
                      char *const environment[])                                                   \
    {                                                                                              \
        BEGIN_LAUNCH(AT_FDCWD, file, searches_path);                                               \
        int failure = next.name(pid, file, actions, attributes, arguments, environment);           \
        if (failure)                                                                               \
            launches_cancel(&launch);                                                              \
        return failure;                                                                            \
    }

DEFINE_SPAWN(posix_spawn, false)
DEFINE_SPAWN(posix_spawnp, true)

/* system and popen start their shell inside libc, past the hooks above. Their own hooks end in a
 * jump, so that they are in no stack. */
static __attribute__((noinline)) void note_shell(void)
{
    struct launch launch;
    hooks_ensure_started();
    launches_begin(&launch, AT_FDCWD, "/bin/sh", environ);
}

EXPORTED int system(const char *command)
{
    note_shell();
    return next.system(command);
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    note_shell();
    return next.popen(command, mode);
}
