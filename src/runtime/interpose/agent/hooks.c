#include "runtime/interpose/agent/hooks.h"

#include "runtime/interpose/agent/recorder.h"
#include "runtime/interpose/common/entry_points.h"
#include "runtime/interpose/common/operators.h"
#include "runtime/tracker/lifecycle.h"
#include "runtime/tracker/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The rows are as in runtime/interpose/common/entry_points.h. glibc's reallocarray calls realloc by
 * its public name. */
#define FUNCTIONS(X)                                                                               \
    STANDARD_ENTRY_POINTS(X, )                                                                     \
    X(ALLOCATE, aligned_alloc, (size_t a, size_t n), (a, n), n, )                                  \
    X(EXIT, _exit, (int status), (status), , )                                                     \
    X(EXIT, _Exit, (int status), (status), , )                                                     \
    ENTRY_POINTS(X)

enum hook_id {
#define FUNCTION_ID(shape, name, ...) ID_##name,
#define OPERATOR_ID(name, ...) ID_##name,
    FUNCTIONS(FUNCTION_ID) NEW_OPERATORS(OPERATOR_ID) DELETE_OPERATORS(OPERATOR_ID)
};

static void record_exit(int exit_code)
{
    if (!attachment_enter())
        return;
    tracker_note_exit(exit_code);
    attachment_leave();
}

#define RESULT_EXIT void
#define WRAP_EXIT(bytes, call)                                                                     \
    record_exit(status & 0xff);                                                                    \
    call

#define DEFINE(shape, name, parameters, arguments, bytes, ...)                                     \
    static RESULT_##shape hook_##name parameters                                                   \
    {                                                                                              \
        __typeof__(hook_##name) *original = hooks[ID_##name].original;                             \
        WRAP_##shape(bytes, original arguments);                                                   \
    }
#define DEFINE_NEW(name, alignment, parameters, arguments)                                         \
    DEFINE(NEW, name, (size_t n UNPACK parameters), (n UNPACK arguments), n, )
#define DEFINE_DELETE(name, alignment, parameters, arguments)                                      \
    DEFINE(FREE, name, (void *p UNPACK parameters), (p UNPACK arguments), , )

FUNCTIONS(DEFINE)
NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)

struct hook hooks[] = {
#define FUNCTION(shape, symbol, ...) {.name = #symbol, .replacement = hook_##symbol},
#define OPERATOR(symbol, ...)                                                                      \
    {.name = #symbol, .replacement = hook_##symbol, .is_only_for_allocator = true},
    FUNCTIONS(FUNCTION) NEW_OPERATORS(OPERATOR) DELETE_OPERATORS(OPERATOR)};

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
    if (attachment_user.depth)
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
