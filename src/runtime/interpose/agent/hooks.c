#include "runtime/interpose/agent/hooks.h"

#include "runtime/interpose/agent/recorder.h"
#include "runtime/interpose/common/entry_call.h"
#include "runtime/tracker/confinement.h"
#include "runtime/tracker/lifecycle.h"
#include "runtime/tracker/threads.h"
#include "shared/heap/operators.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* glibc's reallocarray calls realloc by its public name, and so needs no hook. */
#define FUNCTIONS(X) STANDARD_ENTRY_POINTS(X, ) EXPORTED_ENTRY_POINTS(X)

enum hook_id {
#define FUNCTION_ID(shape, name, ...) ID_##name,
#define OPERATOR_ID(name, ...) ID_##name,
    FUNCTIONS(FUNCTION_ID) NEW_OPERATORS(OPERATOR_ID) DELETE_OPERATORS(OPERATOR_ID) ID__exit,
    ID__Exit,
    ID_prctl,
    ID_syscall,
};

static void record_exit(int exit_code)
{
    if (!attachment_enter())
        return;
    tracker_note_exit(exit_code);
    attachment_leave();
}

static void hook_exit(int status)
{
    record_exit(status & 0xff);
    ((__typeof__(hook_exit) *)hooks[ID__exit].original)(status);
}

/* For a call that may install a seccomp filter. It is passed on to syscall, even if it was prctl.
 */
static __attribute__((noinline)) long watch_for_filter(long number, long a, long b, long c, long d,
                                                       long e)
{
    __typeof__(syscall) *original = hooks[ID_syscall].original;
    if (!attachment_enter())
        return original(number, a, b, c, d, e);
    struct confinement confinement = confinement_begin(number, (const long[]){a, b, c});
    long result = original(number, a, b, c, d, e);
    confinement_end(&confinement, result);
    attachment_leave();
    return result;
}

static int hook_prctl(int option, long a, long b, long c, long d)
{
    if (option == PR_SET_SECCOMP)
        return (int)watch_for_filter(SYS_prctl, option, a, b, c, d);
    return ((__typeof__(prctl) *)hooks[ID_prctl].original)(option, a, b, c, d);
}

static long hook_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_seccomp || number == SYS_prctl)
        return watch_for_filter(number, a, b, c, d, e);
    return ((__typeof__(syscall) *)hooks[ID_syscall].original)(number, a, b, c, d, e, f);
}

#define DEFINE(kind, name, letters)                                                                \
    static void *hook_##name(ENTRY_PARAMETERS)                                                     \
    {                                                                                              \
        return entry_wrap(&(struct entry_call){ENTRY_##kind, letters, hooks[ID_##name].original,   \
                                               ENTRY_ARGUMENTS, .caller = NULL});                  \
    }
#define DEFINE_NEW(name, ...) DEFINE(NEW, name, "n--")
#define DEFINE_DELETE(name, ...) DEFINE(FREE, name, "p--")

FUNCTIONS(DEFINE)
NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)

struct hook hooks[] = {
#define FUNCTION(shape, symbol, ...) {.name = #symbol, .replacement = hook_##symbol},
#define OPERATOR(symbol, ...)                                                                      \
    {.name = #symbol, .replacement = hook_##symbol, .is_only_for_allocator = true},
    FUNCTIONS(FUNCTION) NEW_OPERATORS(OPERATOR)
        DELETE_OPERATORS(OPERATOR){.name = "_exit", .replacement = hook_exit},
    {.name = "_Exit", .replacement = hook_exit},
    {.name = "prctl", .replacement = hook_prctl},
    {.name = "syscall", .replacement = hook_syscall}};

const size_t hook_count = sizeof hooks / sizeof *hooks;

/* The state that the key holds is not used, because it may be an earlier tracker's. */
void hooks_note_thread_exit(void *state)
{
    (void)state;
    if (!attachment_enter())
        return;
    if (this_thread.thread)
        threads_note_exit(this_thread.thread);
    attachment_leave();
}

static void note_exit(int status, void *unused)
{
    (void)unused;
    record_exit(status & 0xff);
}

static void note_quick_exit(void)
{
    record_exit(-1);
}

/* The child is in the middle of an event only if a signal handler has forked. */
static void after_fork_in_child(void)
{
    bool is_unwiped = LOAD(memory_survives_fork);
    if (is_unwiped)
        memset(attachment, 0, sizeof *attachment);
    if (attachment_user.depth || is_unwiped)
        tracker_after_fork_in_child();
}

void hooks_install_handlers(void)
{
    static bool is_installed;
    if (EXCHANGE(is_installed, true))
        return;
    pthread_atfork(NULL, NULL, after_fork_in_child);
    on_exit(note_exit, NULL);
    at_quick_exit(note_quick_exit);
}
