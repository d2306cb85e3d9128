#include "runtime/os/lock.h"

#include "runtime/os/atomic.h"
#include "runtime/os/sys.h"

#include <errno.h>
#include <linux/futex.h>
#include <time.h>

enum { FREE, TAKEN, CONTENDED };
enum { WAIT_NS = 100 * 1000 * 1000, MAX_WAITS = 100, SPINS_PER_WAIT = 100 };

/* Only waits that time out count towards the limit, so neither a busy lock that keeps changing
 * hands nor a long SIGSTOP makes a thread give up. */
static bool wait_for(struct lock *lock)
{
    const struct timespec timeout = {.tv_nsec = WAIT_NS};
    for (int waits = 0; waits < MAX_WAITS;) {
        if (EXCHANGE(lock->state, CONTENDED) == FREE)
            return true;
        long result = SYS_CALL(futex, &lock->state, FUTEX_WAIT_PRIVATE, CONTENDED, &timeout);
        for (int i = 0; result == -SANDBOX_REFUSED && i < SPINS_PER_WAIT && LOAD(lock->state); i++)
            sandbox_spin();
        waits += result != 0 && result != -EAGAIN;
    }
    return false;
}

bool lock_acquire(struct lock *lock)
{
    uint64_t mask = sys_block_signals();
    uint32_t expected = FREE;
    if (!REPLACE(lock->state, expected, TAKEN) && !wait_for(lock)) {
        sys_restore_signals(mask);
        return false;
    }
    lock->holder_signal_mask = mask;
    return true;
}

void lock_release(struct lock *lock)
{
    uint64_t mask = lock->holder_signal_mask;
    if (EXCHANGE(lock->state, FREE) == CONTENDED)
        SYS_CALL(futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
    sys_restore_signals(mask);
}
