#include "analyzer/profile/model/profile.h"

#include "analyzer/util/files.h"
#include "analyzer/util/string_pool.h"
#include "shared/format/identity.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct profile *profile_create(void)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (profile && (profile->strings = string_pool_create()))
        return profile;
    free(profile);
    return NULL;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    free(profile->window.rates);
    free(profile->window.rate_variances);
    free(profile->history.levels);
    free(profile->history.lives);
    free(profile->history.points);
    free(profile->process.arguments);
    free(profile->modules);
    free(profile->frames);
    free(profile->locations);
    free(profile->nodes);
    free(profile->threads);
    free(profile->labels);
    free(profile->pools);
    free(profile->accounts);
    free(profile->account_variances);
    free(profile->stack_maxima);
    free(profile->lost);
    free(profile->counters);
    free(profile->holders);
    free(profile->holdings);
    free(profile->warnings);
    string_pool_free(profile->strings);
    free(profile);
}

bool profile_knows_every_block(const struct profile_process *process)
{
    const uint32_t misses_blocks =
        FORMAT_FORKED | FORMAT_ATTACHED | FORMAT_WAS_PAUSED | FORMAT_REPORTED_ONLY;
    return process->mode != FORMAT_MODE_SAMPLE && !(process->flags & misses_blocks) &&
           !process->gaps;
}

const char *profile_why_not_scanned(const struct profile_process *process)
{
    if (process->why_not_scanned)
        return process->why_not_scanned;
    if (process->state == FORMAT_STATE_RUNNING)
        return "it has not exited yet; `heaptally holders --pid PID` scans it as it runs";
    if (process->state == FORMAT_STATE_REPLACED)
        return "it called exec, which leaves no heap to scan";
    if (process->state == FORMAT_STATE_EXITED)
        return "it ended without calling libc's exit, as Go programs do; call C.exit at the end, "
               "or "
               "scan it as it runs with `heaptally holders --pid PID`";
    return "it was killed, or ended without calling libc's exit; `heaptally holders --pid PID` "
           "scans a "
           "process as it runs";
}

bool profile_add_warning(struct profile *profile, const char *warning)
{
    const char *pooled = string_pool_add(profile->strings, warning);
    if (!pooled)
        return false;
    for (uint32_t i = 0; i < profile->warning_count; i++)
        if (profile->warnings[i] == pooled)
            return true;
    const char **warnings =
        reallocarray(profile->warnings, profile->warning_count + 1, sizeof *warnings);
    if (!warnings)
        return false;
    warnings[profile->warning_count++] = pooled;
    profile->warnings = warnings;
    return true;
}

void profile_extend_duration(struct profile *profile, uint64_t now_ns)
{
    struct profile_process *process = &profile->process;
    if (now_ns <= process->start_monotonic_ns + process->duration_ns)
        return;
    process->duration_ns = now_ns - process->start_monotonic_ns;
    if (profile->history.point_count)
        profile->history.points[profile->history.point_count - 1].time_ns = process->duration_ns;
}

uint64_t profile_clock_ns(void)
{
    struct timespec now = {0};
    char offsets[128];
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    files_read_start(IDENTITY_CLOCK_OFFSETS_PATH, offsets, sizeof offsets);
    return (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec - identity_clock_offset_ns(offsets));
}

bool profile_has_much_unseen(const struct profile_process *process)
{
    const struct format_resident *resident = &process->resident;
    return resident->unseen_bytes > 16 << 20 &&
           resident->unseen_bytes > resident->anonymous_peak_bytes / 2;
}

int64_t profile_last_resident_bytes(const struct profile *profile)
{
    if (profile->process.resident.last_bytes)
        return profile->process.resident.last_bytes;
    for (uint32_t i = profile->history.point_count; i-- > 0;) {
        if (profile->history.points[i].resident_bytes > 0)
            return profile->history.points[i].resident_bytes;
    }
    return 0;
}

void profile_add_variances(struct format_variances *sum, const struct format_variances *part)
{
    sum->live_bytes += part->live_bytes;
    sum->live_blocks += part->live_blocks;
    sum->bytes_at_peak += part->bytes_at_peak;
    sum->allocated_bytes += part->allocated_bytes;
    sum->allocated_blocks += part->allocated_blocks;
    sum->temporary_blocks += part->temporary_blocks;
}

const char *profile_patch_obstacle(enum format_patch_outcome outcome)
{
    switch (outcome) {
    case FORMAT_PATCH_FREES_INLINED:
        return "is tracked, but the compiler has inlined some calls of its free; a block that is "
               "freed there stays live until its address is used again";
    case FORMAT_PATCH_PARTLY_INLINED:
        return "is tracked only in part, because the compiler seems to have inlined some calls of "
               "it; "
               "mark its functions #[inline(never)] or noinline";
    case FORMAT_PATCH_NO_SYMBOLS:
        return "was not patched, because some of its functions have no symbols; give its debug "
               "file "
               "with --symbols";
    case FORMAT_PATCH_UNSAFE_CODE:
        return "was not patched, because one of its functions has no safe place for a jump "
               "('heaptally "
               "plan' names it); build it with -fpatchable-function-entry=5";
    case FORMAT_PATCH_ARGUMENTS_UNKNOWN:
        return "was not patched, because the optimizer seems to have changed the arguments of its "
               "functions; build it without link-time optimization";
    case FORMAT_PATCH_OTHER_CODE:
        return "was not patched, because its code is not what the plan expects; make the plan "
               "again, "
               "and remove any breakpoints and probes";
    case FORMAT_PATCH_NOT_PERMITTED:
        return "was not patched, because the process may not change its code; turn off "
               "MemoryDenyWriteExecute, shadow stacks or the like";
    case FORMAT_PATCH_NO_ROOM:
        return "was not patched, because no memory could be mapped near it";
    case FORMAT_PATCH_THREAD_IN_THE_WAY:
        return "was not patched, because its threads could not all be stopped at a safe point; try "
               "again";
    case FORMAT_PATCH_DECLINED:
        return "was not patched, because of --no-patch";
    default:
        return "was not patched";
    }
}
