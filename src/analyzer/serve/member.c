#include "analyzer/serve/member.h"

#include "analyzer/analysis/build/growth.h"
#include "analyzer/process/inspect/find.h"
#include "analyzer/process/inspect/resident_watch.h"
#include "analyzer/process/procfs/procfs.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/symbols/resolve/symbolizer.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct member *member_of_file(const char *path)
{
    struct member *member = malloc(sizeof *member);
    if (!member)
        return NULL;
    *member = (struct member){.name = strdup(path), .descriptor = -1, .process_directory = -1};
    if (member->name)
        return member;
    free(member);
    return NULL;
}

int member_of_process(pid_t pid, struct member **member, struct error *error)
{
    char name[32];
    pid = process_behind_run(pid);
    snprintf(name, sizeof name, "process %d", pid);
    struct member *created = member_of_file(name);
    if (!created)
        return error_no_memory(error);
    created->visible_pid = pid;
    created->process_directory = procfs_open(pid, O_PATH, ".");
    int result = process_open_profile(pid, &created->descriptor, error);
    if (result < 0)
        member_free(created);
    else
        *member = created;
    return result;
}

void member_free(struct member *member)
{
    if (member->descriptor >= 0)
        close(member->descriptor);
    if (member->process_directory >= 0)
        close(member->process_directory);
    digest_free(&member->digest);
    free(member->problem);
    free(member->name);
    free(member);
}

static bool is_process(const struct member *member)
{
    return member->descriptor >= 0;
}

static bool process_exists(const struct member *member)
{
    return member->process_directory >= 0 &&
           faccessat(member->process_directory, "stat", F_OK, 0) == 0;
}

static int peek_at(const struct member *member, struct profile_peek *peek, struct error *error)
{
    return is_process(member)
               ? profile_peek_descriptor(member->descriptor, member->name, peek, error)
               : profile_peek(member->name, peek, error);
}

void member_follow_process(struct member *member)
{
    struct profile_peek peek;
    struct error ignored;
    int descriptor;
    if (!process_exists(member) ||
        (peek_at(member, &peek, &ignored) == 0 && process_is_recording(&peek)) ||
        process_open_profile(member->visible_pid, &descriptor, &ignored) < 0)
        return;
    close(member->descriptor);
    member->descriptor = descriptor;
}

static void set_problem(struct member *member, const char *message)
{
    free(member->problem);
    member->problem = message ? strdup(message) : NULL;
}

static uint64_t unix_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static bool is_unchanged(const struct stat *before, const struct stat *now)
{
    return before->st_dev == now->st_dev && before->st_ino == now->st_ino &&
           before->st_size == now->st_size && unix_ns(before->st_ctim) == unix_ns(now->st_ctim);
}

static bool is_same_process(const struct member *member, uint32_t pid, uint64_t start_unix_ns)
{
    return member->id[0] && member->peek.pid == pid && member->peek.start_unix_ns == start_unix_ns;
}

/* One look at the locks serves all members, but on overlayfs a process may hold none. */
static pid_t find_recorder(const struct member *member, struct lock_owners *owners)
{
    pid_t pid = lock_owners_find(owners, member->status.st_ino, (pid_t)member->peek.pid);
    return pid ? pid : recorder_find_pid(member->peek.pid, member->peek.process_identity);
}

static void take_peek(struct member *member, const struct profile_peek *peek,
                      struct lock_owners *owners)
{
    bool is_known = is_same_process(member, peek->pid, peek->start_unix_ns);
    bool was_running = is_known && member_is_running(member);
    member->peek = *peek;
    member->is_settled = !peek->locked;
    if (was_running)
        member->ended_unix_ns = clock_ns(CLOCK_REALTIME);
    else if (!is_known || peek->state == FORMAT_STATE_RUNNING)
        member->ended_unix_ns =
            unix_ns(peek->finished ? member->status.st_mtim : member->status.st_ctim);
    if (!is_known || peek->duration_ns > member->age_ns)
        member->age_ns = peek->duration_ns;
    if (is_known)
        return;
    member->vitals = (struct vitals){0};
    member->early_reason = EARLY_NONE;
    member->has_series = member->cannot_be_finished = member->cannot_be_deleted = false;
    snprintf(member->id, sizeof member->id, "%" PRIu32 "-%" PRIu64, peek->pid, peek->start_unix_ns);
    digest_free(&member->digest);
    if (!is_process(member))
        member->visible_pid = peek->locked ? find_recorder(member, owners) : 0;
}

/* Someone who can write to a watched directory must not be able to publish files from elsewhere. */
static int look_at_file(const struct member *member, struct stat *status, struct error *error)
{
    int flags = member->is_in_directory ? AT_SYMLINK_NOFOLLOW : 0;
    if (member->listing_errno)
        return error_set_system(error, member->listing_errno, "cannot list %s", member->name);
    if (is_process(member) ? fstat(member->descriptor, status)
                           : fstatat(AT_FDCWD, member->name, status, flags))
        return error_set_system(error, errno, "cannot open %s", member->name);
    if (S_ISLNK(status->st_mode))
        return error_set(error, ELOOP, "%s is a symbolic link; to serve it, name it as an argument",
                         member->name);
    return 0;
}

bool member_refresh(struct member *member, struct lock_owners *owners)
{
    struct stat status = {0};
    struct profile_peek peek;
    struct error error;
    member_follow_process(member);
    int result = look_at_file(member, &status, &error);
    if (result == 0 && member->is_settled && is_unchanged(&member->status, &status))
        return true;
    member->is_settled = member->vitals_are_current = member->digest_is_current = false;
    if (result == 0 && (result = peek_at(member, &peek, &error)) == 0) {
        member->status = status;
        take_peek(member, &peek, owners);
    }
    set_problem(member, result < 0 ? error.message : NULL);
    return result != -ENOENT || member->listing_errno;
}

/* Without memory, it is 0. */
static double growth_of(const struct profile_history *history)
{
    struct growth_point *points = array_allocate(history->point_count, sizeof *points);
    for (uint32_t i = 0; points && i < history->point_count; i++)
        points[i] = (struct growth_point){.seconds = (double)history->points[i].time_ns / 1e9,
                                          .bytes = (double)history->points[i].live_bytes};
    double rate = points ? growth_rate(points, history->point_count, false) : 0;
    free(points);
    return rate;
}

static int read_unnamed(struct member *member, struct profile **profile, struct error *error)
{
    int result = is_process(member)
                     ? profile_read_descriptor(member->descriptor, member->name, profile, error)
                     : profile_read(member->name, profile, error);
    if (result == -ENOENT || (result == 0 && !is_same_process(member, (*profile)->process.pid,
                                                              (*profile)->process.start_unix_ns)))
        return error_set(error, ESTALE, "%s has just been replaced; try again", member->name);
    if (result < 0)
        return result;
    member->vitals = (struct vitals){
        .live_bytes = (*profile)->totals.live_bytes,
        .peak_bytes = (*profile)->totals.max_bytes,
        .allocated_bytes = (*profile)->totals.allocated_bytes,
        .growth = member_is_running(member) ? growth_of(&(*profile)->history) : 0,
        .has_lost_blocks = (*profile)->lost_count > 1,
    };
    member->vitals_are_current = true;
    return 0;
}

static int note_failure(struct member *member, int result, const struct error *error)
{
    if (result != -ESTALE)
        set_problem(member, error->message);
    /* Damage is permanent, but a lack of memory or descriptors is worth another try. */
    member->is_settled &= result == -EBADMSG || result == -EFBIG;
    return result;
}

int member_read(struct member *member, struct symbolizer *symbolizer, struct profile **profile,
                struct error *error)
{
    pid_t pid = member_is_running(member) ? member->visible_pid : 0;
    int result = read_unnamed(member, profile, error);
    if (result == 0) {
        resident_watch_now(pid, *profile);
        result = symbolizer_name_frames(symbolizer, *profile, pid, error);
    }
    if (result == 0)
        return 0;
    profile_free(*profile);
    *profile = NULL;
    return note_failure(member, result, error);
}

int member_read_vitals(struct member *member, struct error *error)
{
    struct profile *profile = NULL;
    int result = member->vitals_are_current ? 0 : read_unnamed(member, &profile, error);
    profile_free(profile);
    return result < 0 ? note_failure(member, result, error) : 0;
}

bool member_is_running(const struct member *member)
{
    return process_is_recording(&member->peek);
}

const char *member_state_name(const struct member *member)
{
    if (member->peek.flags & FORMAT_DETACHED)
        return "detached";
    if (member->peek.state == FORMAT_STATE_RUNNING && member->peek.finished)
        return "snapshot";
    return notes_state_name(member->peek.state);
}
