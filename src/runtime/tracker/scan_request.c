#include "runtime/tracker/scan_request.h"

#include "runtime/os/log.h"
#include "runtime/os/sys.h"
#include "runtime/output/host.h"
#include "runtime/output/run_link.h"

#include <sys/prctl.h>

static uint32_t asking_pid;

void scan_request_if_due(const struct tracker *tracker)
{
    if (!host.scan_at_bytes || LOAD(tracker->published_live_bytes) < (int64_t)host.scan_at_bytes ||
        EXCHANGE(asking_pid, tracker->pid) == tracker->pid)
        return;
    /* The scan is made by a child of `run`, which Yama would not let trace its sibling. */
    long run_pid = host.launcher_pid ? (long)host.launcher_pid : SYS_CALL(getppid);
    SYS_CALL(prctl, PR_SET_PTRACER, run_pid);
    bool was_moving = EXCHANGE(this_thread.is_moving_block, false);
    int result = run_link_request_scan();
    this_thread.is_moving_block = was_moving;
    if (result < 0)
        log_warning("cannot reach `heaptally run` for the scan of --holders-at", -result);
}
