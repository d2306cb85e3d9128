#include "runtime/tracker/frozen_copy.h"

#include "runtime/tracker/state.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

enum { LIFETIME_SECONDS = 5, MOST_COPIES = 16, MOST_CLOSED_IN_TURN = 1 << 16 };

/* The call of a command that was killed goes on by itself, and the next command may stop it midway.
 * So there can be more than one copy. */
static long copies[MOST_COPIES];

static void close_descriptors(void)
{
    if (SYS_CALL(close_range, 0, UINT32_MAX, 0) == 0)
        return;
    uint64_t limit = sys_limit(RLIMIT_NOFILE);
    for (uint64_t fd = 0; fd < limit && fd < MOST_CLOSED_IN_TURN; fd++)
        sys_close((int)fd);
}

static _Noreturn void be_the_copy(void)
{
    close_descriptors();
    SYS_CALL(prctl, PR_SET_NAME, "heaptally-copy");
    SYS_CALL(nanosleep, &(struct timespec){.tv_sec = LIFETIME_SECONDS}, NULL);
    for (;;)
        SYS_CALL(exit_group, 0);
}

/* Only a copy that has ended can be collected, and an earlier command may have left one running. */
void frozen_copy_collect(int64_t *result)
{
    for (size_t i = 0; i < MOST_COPIES; i++) {
        long pid = EXCHANGE(copies[i], 0);
        if (pid && SYS_CALL(wait4, pid, NULL, __WCLONE | WNOHANG, NULL) == 0) {
            SYS_CALL(kill, pid, SIGKILL);
            SYS_CALL(wait4, pid, NULL, __WCLONE, NULL);
        }
    }
    *result = 0;
}

void frozen_copy_make(int64_t *result)
{
    const struct tracker *tracker = tracker_current();
    frozen_copy_collect(result);
    if (!tracker || !SANDBOX_PERMITS(exit_group, 0))
        return;
    memory_keep_on_fork(&tracker->memory, true);
    long pid = SYS_CALL(clone, 0);
    if (pid == 0)
        be_the_copy();
    for (size_t i = 0; pid > 0 && i < MOST_COPIES && !REPLACE(copies[i], (long){0}, pid); i++) {
    }
    memory_keep_on_fork(&tracker->memory, false);
    *result = pid;
}
