#include "runtime/os/gate.h"

#include "runtime/os/atomic.h"
#include "runtime/os/sys.h"

#include <limits.h>
#include <linux/futex.h>
#include <time.h>

enum { POLL_NS = 1000 * 1000 };

/* Each side writes its own word and then reads the other's, which needs sequential consistency. */
void gate_enter(struct gate *gate)
{
    for (;;) {
        __atomic_fetch_add(&gate->inside, 1, __ATOMIC_SEQ_CST);
        if (!__atomic_load_n(&gate->is_closed, __ATOMIC_SEQ_CST))
            return;
        gate_leave(gate);
        SYS_CALL(futex, &gate->is_closed, FUTEX_WAIT_PRIVATE, true, NULL);
    }
}

void gate_leave(struct gate *gate)
{
    FETCH_ADD(gate->inside, -1);
}

bool gate_close(struct gate *gate, uint64_t patience_ns)
{
    const struct timespec pause = {.tv_nsec = POLL_NS};
    __atomic_store_n(&gate->is_closed, true, __ATOMIC_SEQ_CST);
    for (uint64_t waited_ns = 0; waited_ns < patience_ns; waited_ns += POLL_NS) {
        if (!__atomic_load_n(&gate->inside, __ATOMIC_SEQ_CST))
            return true;
        SYS_CALL(nanosleep, &pause, NULL);
    }
    return false;
}

void gate_open(struct gate *gate)
{
    PUBLISH(gate->is_closed, false);
    SYS_CALL(futex, &gate->is_closed, FUTEX_WAKE_PRIVATE, INT_MAX);
}
