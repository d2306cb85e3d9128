#include "runtime/interpose/agent/door.h"

#include "runtime/tracker/lifecycle.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>

/* A thread counts itself and then reads the state; a closer writes the state and then reads the
 * counts. Only a total order makes sure that one of them sees the other. */
#define ORDERED __ATOMIC_SEQ_CST

struct door *door;
THREAD_LOCAL struct door_visitor door_visitor;

int door_prepare(void)
{
    static struct memory memory;
    if (!door)
        door = memory_map(&memory, sizeof *door, MEMORY_WIPED_ON_FORK);
    return door ? 0 : -ENOMEM;
}

static uint64_t current_state(void)
{
    return __atomic_load_n(&door->state, ORDERED);
}

static bool advance(uint64_t state, enum door_phase phase)
{
    uint64_t next = state - state % DOOR_PHASES + phase;
    return __atomic_compare_exchange_n(&door->state, &state, next, false, ORDERED, ORDERED);
}

static void release_if_empty(uint64_t state)
{
    for (size_t i = 0; i < DOOR_COUNTERS; i++) {
        if (__atomic_load_n(&door->counters[i].inside, ORDERED) != 0)
            return;
    }
    uint64_t signal_mask = sys_block_signals();
    if (advance(state, DOOR_RELEASING)) {
        tracker_detach();
        SYS_CALL(munmap, door->lease, sys_page_bytes());
        advance(current_state(), DOOR_SHUT);
    }
    sys_restore_signals(signal_mask);
}

static void count_visitor(int change)
{
    static uint32_t visitor_count;
    if (UNLIKELY(!door_visitor.counter))
        door_visitor.counter = FETCH_ADD(visitor_count, 1) % DOOR_COUNTERS + 1;
    int64_t *inside = &door->counters[door_visitor.counter - 1].inside;
    door_visitor.depth += change;
    if (__libc_single_threaded)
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
    door_visitor.state = state;
}

bool door_enter(void)
{
    if (!door_is_open())
        return false;
    count_visitor(1);
    uint64_t state = current_state();
    if (LIKELY(state % DOOR_PHASES == DOOR_OPEN)) {
        if (UNLIKELY(door_visitor.state != state))
            forget_earlier_tracker(state);
        if (LIKELY(LOAD(*door->lease) & FUTEX_TID_MASK))
            return true;
        advance(state, DOOR_CLOSING);
    }
    door_leave();
    return false;
}

void door_leave(void)
{
    SIGNAL_FENCE();
    count_visitor(-1);
    uint64_t state = current_state();
    if (UNLIKELY(state % DOOR_PHASES == DOOR_CLOSING))
        release_if_empty(state);
}

enum door_phase door_settle(void)
{
    if (door_enter())
        door_leave();
    return current_state() % DOOR_PHASES;
}

void door_open(const int *lease, heaptally_mode mode)
{
    static uint64_t attach_count;
    /* A child that was forked in the middle of an event has left a door that it never entered. */
    if (!door->state)
        memset(door->counters, 0, sizeof door->counters);
    door->lease = lease;
    STORE(door->mode, mode);
    PUBLISH(door->state, ++attach_count * DOOR_PHASES + DOOR_OPEN);
}
