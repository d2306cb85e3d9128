#include "runtime/interpose/agent/attachment.h"

#include "runtime/tracker/lifecycle.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>

/* A thread counts itself and then reads the state; one that ends the attach writes the state and
 * then reads the counts. Only a total order makes sure that one of them sees the other. */
#define ORDERED __ATOMIC_SEQ_CST

struct attachment *attachment;
THREAD_LOCAL struct attachment_user attachment_user;

int attachment_prepare(void)
{
    static struct memory memory;
    if (!attachment)
        attachment = memory_map(&memory, sizeof *attachment, MEMORY_WIPED_ON_FORK);
    return attachment ? 0 : -ENOMEM;
}

static uint64_t current_state(void)
{
    return __atomic_load_n(&attachment->state, ORDERED);
}

static bool advance(uint64_t state, enum attachment_phase phase)
{
    uint64_t next = state - state % ATTACHMENT_PHASES + phase;
    return __atomic_compare_exchange_n(&attachment->state, &state, next, false, ORDERED, ORDERED);
}

static void release_if_empty(uint64_t state)
{
    for (size_t i = 0; i < ATTACHMENT_COUNTERS; i++) {
        if (__atomic_load_n(&attachment->counters[i].inside, ORDERED) != 0)
            return;
    }
    uint64_t signal_mask = sys_block_signals();
    if (advance(state, ATTACHMENT_RELEASING)) {
        tracker_detach();
        SYS_CALL(munmap, attachment->lease, sys_page_bytes());
        advance(current_state(), ATTACHMENT_IDLE);
    }
    sys_restore_signals(signal_mask);
}

static void count_user(int change)
{
    static uint32_t user_count;
    if (UNLIKELY(!attachment_user.counter))
        attachment_user.counter = FETCH_ADD(user_count, 1) % ATTACHMENT_COUNTERS + 1;
    int64_t *inside = &attachment->counters[attachment_user.counter - 1].inside;
    attachment_user.depth += change;
    if (is_single_threaded())
        arch_local_add(inside, change);
    else
        __atomic_fetch_add(inside, change, ORDERED);
    SIGNAL_FENCE();
}

static void forget_earlier_tracker(uint64_t state)
{
    tracker_leave_fast_paths();
    this_thread.thread = NULL;
    this_thread.record = NULL;
    SIGNAL_FENCE();
    attachment_user.state = state;
}

bool attachment_enter(void)
{
    if (!attachment_is_active())
        return false;
    count_user(1);
    uint64_t state = current_state();
    if (LIKELY(state % ATTACHMENT_PHASES == ATTACHMENT_ACTIVE)) {
        if (UNLIKELY(attachment_user.state != state))
            forget_earlier_tracker(state);
        if (LIKELY(LOAD(*attachment->lease) & FUTEX_TID_MASK))
            return true;
        advance(state, ATTACHMENT_ENDING);
    }
    attachment_leave();
    return false;
}

void attachment_leave(void)
{
    SIGNAL_FENCE();
    count_user(-1);
    uint64_t state = current_state();
    if (UNLIKELY(state % ATTACHMENT_PHASES == ATTACHMENT_ENDING))
        release_if_empty(state);
}

enum attachment_phase attachment_settle(void)
{
    if (attachment_enter())
        attachment_leave();
    return current_state() % ATTACHMENT_PHASES;
}

void attachment_begin(const int *lease, heaptally_mode mode)
{
    static uint64_t attach_count;
    /* A child that was forked in the middle of an event has left without having entered. */
    if (!attachment->state)
        memset(attachment->counters, 0, sizeof attachment->counters);
    attachment->lease = lease;
    STORE(attachment->mode, mode);
    PUBLISH(attachment->state, ++attach_count * ATTACHMENT_PHASES + ATTACHMENT_ACTIVE);
}
