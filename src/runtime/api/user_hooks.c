#include "runtime/api/user_hooks.h"

#include "runtime/tracker/blocks.h"
#include "runtime/tracker/start.h"
#include "runtime/tracker/threads.h"
#include "shared/base/sized.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

enum { WAIT_NS = 50 * 1000 };

/* `hooks` changes only while `are_set` is false and no thread is in them. A caller marks itself and
 * then reads are_set, and the setter does the opposite, so those four accesses are sequentially
 * consistent. Each thread has its own mark, so hooks share no cache line. */
static heaptally_hooks hooks;
static bool are_set;
static int
    setting_process; /* A lock that holds its owner's PID, so a child of fork finds it free. */

void user_hooks_call(struct thread *thread, enum user_hook hook, uintptr_t address)
{
    struct block block;
    if (!LOAD(are_set) || !address || this_thread.untracked ||
        !blocks_find(thread->tracker, address, &block))
        return;
    int host_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    api_untracked_begin();
    __atomic_store_n(&thread->api_state->is_in_hook, true, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&are_set, __ATOMIC_SEQ_CST)) {
        __typeof__(hooks.on_free) function =
            hook == USER_HOOK_FREE ? hooks.on_free : hooks.on_alloc;
        if (function)
            function(hooks.context, (void *)address, block.bytes);
    }
    PUBLISH(thread->api_state->is_in_hook, false);
    api_untracked_end();
    pthread_setcancelstate(cancel_state, NULL);
    errno = host_errno;
}

static void wait_a_little(void)
{
    SYS_CALL(nanosleep, &(struct timespec){.tv_nsec = WAIT_NS}, NULL);
}

static bool is_in_hook(const struct thread *thread)
{
    const struct api_thread *state = thread ? LOAD_ACQUIRE(thread->api_state) : NULL;
    return state && __atomic_load_n(&state->is_in_hook, __ATOMIC_SEQ_CST);
}

static void remove_hooks(void)
{
    if (!__atomic_exchange_n(&are_set, false, __ATOMIC_SEQ_CST))
        return;
    tracker_require_general_path(-1);
    const struct tracker *tracker = tracker_current();
    for (uint32_t id = 1; tracker && id < table_end(&tracker->threads.records); id++) {
        while (is_in_hook(threads_state(tracker, id)))
            wait_a_little();
    }
}

int user_hooks_set(const heaptally_hooks *given)
{
    heaptally_hooks wanted;
    int result = sized_read(&wanted, sizeof wanted, given);
    if (result < 0)
        return result;
    if (is_in_hook(this_thread.thread))
        return -EDEADLK;
    int pid = (int)SYS_CALL(getpid);
    while (EXCHANGE(setting_process, pid) == pid)
        wait_a_little();
    remove_hooks();
    if (wanted.on_alloc || wanted.on_free) {
        hooks = wanted;
        tracker_require_general_path(+1);
        PUBLISH(are_set, true);
    }
    PUBLISH(setting_process, 0);
    return 0;
}
