#include "runtime/api/thread_state.h"
#include "runtime/os/log.h"
#include "runtime/tracker/resident.h"
#include "shared/base/cgroup.h"
#include "shared/base/sized.h"
#include "shared/base/units.h"

#include <errno.h>
#include <string.h>
#include <sys/sysinfo.h>

static uint64_t limit_bytes = HEAPTALLY_UNLIMITED;
static bool has_warned;

static uint64_t usable_bytes(void)
{
    struct sysinfo machine = {0};
    bool is_known = SYS_CALL(sysinfo, &machine) == 0;
    return cgroup_usable_bytes(
        "", sys_read_lines, is_known ? (uint64_t)machine.totalram * machine.mem_unit : UINT64_MAX);
}

int api_limit_set(const char *limit)
{
    uint64_t bytes;
    if (!limit || !units_parse_limit(limit, strchr(limit, '%') ? usable_bytes() : 0, &bytes))
        return -EINVAL;
    if (!tracker_current())
        log_open();
    STORE(limit_bytes, bytes);
    PUBLISH(has_warned, false);
    return 0;
}

static void warn(const heaptally_limit_status *status)
{
    char buffer[128];
    struct text message = TEXT_IN(buffer);
    text_add_decimal(&message, status->used_bytes);
    text_add(&message, " bytes are in use, which is 75% or more of the memory limit of ");
    text_add_decimal(&message, status->limit_bytes);
    text_add(&message, " bytes");
    log_warning(message.data, 0);
}

int api_limit_check(heaptally_limit_status *status)
{
    heaptally_usage usage = {.size = sizeof usage};
    heaptally_limit_status ours = {.limit_bytes = LOAD(limit_bytes)};
    ours.used_bytes =
        api_process_usage(&usage) == 0 ? usage.live_bytes : (uint64_t)resident_current_bytes();
    if (ours.used_bytes > ours.limit_bytes) {
        ours.excess_bytes = ours.used_bytes - ours.limit_bytes;
        ours.fraction_to_free = (double)ours.excess_bytes / (double)ours.used_bytes;
    }
    int result = sized_write(status, &ours, sizeof ours);
    if (result == 0 && ours.used_bytes >= ours.limit_bytes - ours.limit_bytes / 4 &&
        !EXCHANGE(has_warned, true))
        warn(&ours);
    return result;
}
