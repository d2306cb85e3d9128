#include "analyzer/process/inspect/resident_watch.h"

#include "analyzer/process/inspect/find.h"
#include "analyzer/process/inspect/rss.h"
#include "analyzer/util/files.h"
#include "shared/format/resident.h"

#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

static bool read_status(pid_t pid, struct memory_status *status)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    return memory_status_read(path, files_read_lines, status);
}

void resident_watch_read(struct resident_watch *watch)
{
    struct resident_reading reading = {.clock_ns = profile_clock_ns()};
    if (!read_status(watch->pid, &reading.status) &&
        !read_status(process_living_thread(watch->pid), &reading.status))
        return;
    /* The kernel's peak falls only at an exec. */
    if (reading.status.anonymous_bytes >= watch->highest.status.anonymous_bytes ||
        reading.status.peak_resident_bytes < watch->latest.status.peak_resident_bytes / 2)
        watch->highest = reading;
    watch->latest = reading;
}

static void add_reading(const struct resident_reading *reading, struct profile *profile)
{
    struct format_resident *resident = &profile->process.resident;
    if (reading->clock_ns <= profile->process.start_monotonic_ns)
        return;
    uint64_t time_ns = reading->clock_ns - profile->process.start_monotonic_ns;
    int64_t last_bytes = resident->last_bytes;
    resident_add_reading(resident, &reading->status, profile->totals.max_bytes);
    if (time_ns < resident->last_ns)
        resident->last_bytes = last_bytes;
    resident->last_ns = MAX(resident->last_ns, time_ns);
}

void resident_watch_apply(const struct resident_watch *watch, struct profile *profile)
{
    /* A profile without a reading of its own does not say how much memory is heaptally's. After an
     * exec the readings are of another program, and a scan for lost blocks takes memory itself. */
    const struct profile_process *process = &profile->process;
    if (!process->resident.excluded_bytes || process->state == FORMAT_STATE_REPLACED ||
        process->flags & FORMAT_LOST_SCANNED)
        return;
    add_reading(&watch->highest, profile);
    add_reading(&watch->latest, profile);
}

/* The PID in a profile may be that of another namespace. */
static bool is_recorded_by(pid_t pid, const struct profile_process *process)
{
    struct profile_peek peek;
    struct error ignored;
    int descriptor;
    if (process_open_profile(pid, &descriptor, &ignored) < 0)
        return false;
    bool is_same = profile_peek_descriptor(descriptor, "", &peek, &ignored) == 0 &&
                   peek.start_unix_ns == process->start_unix_ns;
    close(descriptor);
    return is_same;
}

void resident_watch_now(pid_t pid, struct profile *profile)
{
    const struct profile_process *process = &profile->process;
    struct resident_watch watch = {.pid = pid ? pid : (pid_t)process->pid};
    if (profile->finished || process->state != FORMAT_STATE_RUNNING ||
        process->flags & (FORMAT_DETACHED | FORMAT_SNAPSHOT) ||
        (!pid && !is_recorded_by(watch.pid, process)))
        return;
    resident_watch_read(&watch);
    resident_watch_apply(&watch, profile);
}

int64_t resident_measure_earlier(pid_t pid, int descriptor)
{
    struct profile *profile;
    struct rss rss;
    struct error ignored;
    if (profile_read_descriptor(descriptor, "", &profile, &ignored) < 0)
        return 0;
    bool is_known =
        rss_measure(pid, descriptor, profile, &rss, &ignored) == 0 && !rss.has_foreign_malloc;
    int64_t bytes = is_known ? rss.parts[RSS_OTHER_ANONYMOUS] : 0;
    /* What has come since the attach is counted by the runtime. */
    resident_watch_now(pid, profile);
    bytes = MAX(bytes - profile->process.resident.unseen_bytes, 0);
    rss_free(&rss);
    profile_free(profile);
    return bytes;
}

void resident_add_earlier(struct profile_process *process, int64_t earlier_unseen_bytes)
{
    /* A large old heap must not drown out a warning about what came during the attach. */
    struct format_resident *resident = &process->resident;
    if (resident->anonymous_peak_bytes)
        resident->anonymous_peak_bytes +=
            profile_has_much_unseen(process) ? earlier_unseen_bytes : resident->excluded_bytes;
    resident->unseen_bytes += earlier_unseen_bytes;
}
