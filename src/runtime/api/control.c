/* Starting, pausing and resuming. */
#include "runtime/api/copies.h"
#include "runtime/api/reports.h"
#include "runtime/api/thread_state.h"
#include "runtime/tracker/controls.h"
#include "runtime/tracker/lifecycle.h"
#include "runtime/tracker/threads.h"
#include "shared/base/options.h"
#include "shared/base/sized.h"

#include <errno.h>
#include <stdlib.h>

enum { FIRST_OPTIONS_BYTES = offsetof(heaptally_options, reserved) + sizeof(uint32_t) };

/* Without hooks, the tracker is not told when a thread is renamed. */
static void refresh_names_at_exit(void)
{
    struct tracker *tracker = tracker_current();
    if (tracker)
        threads_refresh_all_names(tracker);
}

int api_start(const heaptally_options *given)
{
    heaptally_options options;
    int result = sized_read_grown(&options, sizeof options, FIRST_OPTIONS_BYTES, given);
    if (result < 0)
        return result;
    if (!options_are_valid(&options) || (options.output && !options.output[0]))
        return -EINVAL;
    copies_start_hooks();

    /* The lock makes sure that the tracker exists by the time a thread gets -EALREADY. */
    static struct lock lock;
    if (!lock_acquire(&lock))
        return -EBUSY;
    int host_errno = errno;
    result = tracker_start(&(struct tracker_start){.options = given ? &options : NULL,
                                                   .flags = FORMAT_REPORTED_ONLY,
                                                   .on_path_change = reports_follow});
    lock_release(&lock);
    if (result == 0) {
        api_untracked_begin();
        tracker_install_handlers();
        atexit(refresh_names_at_exit);
        api_untracked_end();
    }
    errno = host_errno;
    return result;
}

int api_get_options(heaptally_options *options)
{
    const struct tracker *tracker = api_tracker();
    heaptally_options in_force = tracker ? tracker->options : (heaptally_options){0};
    int result = sized_write_grown(options, FIRST_OPTIONS_BYTES, &in_force, sizeof in_force);
    return result == 0 && !tracker ? -ENODATA : result;
}

static int set_paused(bool is_paused)
{
    struct tracker *tracker = api_tracker();
    if (!tracker)
        return -ENODATA;
    if (is_paused)
        SET_BITS(tracker->process->flags, FORMAT_WAS_PAUSED);
    uint8_t before = is_paused ? SET_BITS(controls.detours, CONTROLS_PAUSED)
                               : CLEAR_BITS(controls.detours, CONTROLS_PAUSED);
    /* Count mode's fast paths would go on recording. */
    if ((before & CONTROLS_PAUSED) != is_paused && tracker->options.mode == HEAPTALLY_MODE_COUNT)
        tracker_require_general_path(is_paused ? +1 : -1);
    return 0;
}

int api_pause(void)
{
    return set_paused(true);
}

int api_resume(void)
{
    return set_paused(false);
}

int api_is_paused(void)
{
    return controls_are_paused();
}
