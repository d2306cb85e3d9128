#include "analyzer/serve/fleet.h"

#include "analyzer/process/procfs/headroom.h"
#include "analyzer/process/procfs/procfs.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/strings.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>

/* Services and containers may each have a directory of their own in the watched one. */
enum { SUBDIRECTORY_LEVELS = 1 };

void fleet_init(struct fleet *fleet, const struct fleet_options *options)
{
    *fleet = (struct fleet){.mutex = PTHREAD_MUTEX_INITIALIZER,
                            .options = *options,
                            .admission.least_age_ns = options->least_age_ns};
}

void fleet_free(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->members.count; i++)
        member_free(fleet->members.items[i]);
    free(fleet->members.items);
    free(fleet->processes.items);
    free(fleet->directories.items);
    map_free(&fleet->members_by_path);
    programs_free(&fleet->programs);
}

static uint64_t *path_slot(struct fleet *fleet, const char *path)
{
    return map_slot(&fleet->members_by_path, map_hash_bytes(1, path, strlen(path)),
                    map_hash_bytes(2, path, strlen(path)));
}

/* Takes ownership of the member, which may be NULL. Returns false if there is no memory. */
static bool add_member(struct fleet *fleet, struct member *member)
{
    if (member && ARRAY_APPEND(&fleet->members, member))
        return true;
    if (member)
        member_free(member);
    return false;
}

int fleet_add_path(struct fleet *fleet, const char *path, struct error *error)
{
    DIR *listing = opendir(path);
    if (listing) {
        closedir(listing);
        return ARRAY_APPEND(&fleet->directories, path) ? 0 : error_no_memory(error);
    }
    if (errno != ENOTDIR)
        return error_set_system(error, errno, "cannot open %s", path);
    struct profile *profile;
    int result = profile_read(path, &profile, error);
    profile_free(profile);
    if (result < 0)
        return result;
    return add_member(fleet, member_of_file(path)) ? 0 : error_no_memory(error);
}

int fleet_add_process(struct fleet *fleet, pid_t pid, struct error *error)
{
    struct member *member;
    int result = member_of_process(pid, &member, error);
    if (result < 0)
        return result;
    return add_member(fleet, member) ? 0 : error_no_memory(error);
}

void fleet_follow_processes(struct fleet *fleet)
{
    if (pthread_mutex_trylock(&fleet->mutex) != 0)
        return;
    for (size_t i = 0; i < fleet->members.count; i++)
        member_follow_process(fleet->members.items[i]);
    pthread_mutex_unlock(&fleet->mutex);
}

/* NULL if there is no memory. */
static struct member *note_file(struct fleet *fleet, const char *path, unsigned level)
{
    uint64_t *slot = path_slot(fleet, path);
    if (!slot)
        return NULL;
    struct member *member = (struct member *)(uintptr_t)*slot;
    if (!member) {
        if (!add_member(fleet, member = member_of_file(path)))
            return NULL;
        member->is_in_directory = true;
        member->is_in_subdirectory = level > 0;
        *slot = (uintptr_t)member;
    }
    member->is_present = true;
    return member;
}

/* False if there is no memory. */
static bool scan_directory(struct fleet *fleet, const char *directory, unsigned level)
{
    DIR *listing = opendir(directory);
    if (!listing) {
        int code = errno;
        if (code == ENOTDIR || (code == ENOENT && level > 0))
            return true;
        struct member *member = note_file(fleet, directory, level);
        if (member)
            member->listing_errno = code;
        return member;
    }
    bool ok = true;
    for (struct dirent *entry; ok && (entry = readdir(listing));) {
        char path[PATH_MAX + NAME_MAX + 1];
        snprintf(path, sizeof path, "%s%s%s", directory, ends_with(directory, "/") ? "" : "/",
                 entry->d_name);
        if (entry->d_name[0] == '.')
            continue;
        if (ends_with(path, FORMAT_EXTENSION))
            ok = note_file(fleet, path, level);
        else if (level < SUBDIRECTORY_LEVELS &&
                 (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
            ok = scan_directory(fleet, path, level + 1);
    }
    closedir(listing);
    return ok;
}

static bool scan_directories(struct fleet *fleet)
{
    bool ok = true;
    for (size_t i = 0; ok && i < fleet->members.count; i++) {
        struct member *member = fleet->members.items[i];
        uint64_t *slot = path_slot(fleet, member->name);
        if ((ok = slot))
            *slot = (uintptr_t)member;
        member->is_present = !member->is_in_directory;
        member->listing_errno = 0;
    }
    for (size_t i = 0; ok && i < fleet->directories.count; i++)
        ok = scan_directory(fleet, fleet->directories.items[i], 0);
    map_free(&fleet->members_by_path);
    return ok;
}

static void report_problem(const struct fleet *fleet, struct member *member)
{
    uint64_t hash = map_hash_string(member->problem);
    if (member->problem && hash != member->reported_problem) {
        fleet->options.report_problem(member->problem);
        member->reported_problem = hash;
    }
}

static bool has_expired(const struct fleet *fleet, const struct member *member)
{
    uint64_t now_ns = clock_ns(CLOCK_REALTIME);
    return member->is_in_directory && !member_is_running(member) &&
           now_ns >= member->ended_unix_ns &&
           now_ns - member->ended_unix_ns >= fleet->options.keep_ended_ns;
}

static void refresh_members(struct fleet *fleet)
{
    struct lock_owners owners = {0};
    size_t kept = 0;
    for (size_t i = 0; i < fleet->members.count; i++) {
        struct member *member = fleet->members.items[i];
        if (member->is_present && (member_refresh(member, &owners) || !member->is_in_directory)) {
            fleet->members.items[kept++] = member;
            member->has_expired = has_expired(fleet, member);
            report_problem(fleet, member);
        } else {
            member_free(member);
        }
    }
    fleet->members.count = kept;
    lock_owners_free(&owners);
}

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* Ranks the files of one process: first the file that it is writing, then its final profile, then a
 * snapshot. */
static int preference_of(const struct member *member)
{
    if (member_is_running(member))
        return 3;
    return member->peek.state == FORMAT_STATE_RUNNING ? 0 : member->peek.finished ? 2 : 1;
}

static int compare_copies(const void *left_member, const void *right_member)
{
    const struct member *left = *(struct member *const *)left_member;
    const struct member *right = *(struct member *const *)right_member;
    int order = strcmp(left->id, right->id);
    order = order ? order : COMPARE(preference_of(right), preference_of(left));
    order = order ? order : COMPARE(left->is_in_directory, right->is_in_directory);
    order = order ? order : COMPARE(right->ended_unix_ns, left->ended_unix_ns);
    return order ? order : strverscmp(right->name, left->name);
}

/* The oldest come first, so that a newcomer does not take an equal's place in the metrics. */
static int compare_processes(const void *left_member, const void *right_member)
{
    const struct member *left = *(struct member *const *)left_member;
    const struct member *right = *(struct member *const *)right_member;
    int order = COMPARE(member_is_running(right), member_is_running(left));
    if (!order)
        order = member_is_running(left)
                    ? COMPARE(left->peek.start_unix_ns, right->peek.start_unix_ns)
                    : COMPARE(right->ended_unix_ns, left->ended_unix_ns);
    return order ? order : strcmp(left->id, right->id);
}

static bool list_processes(struct fleet *fleet)
{
    if (!ARRAY_RESERVE(&fleet->processes, fleet->members.count + 1))
        return false;
    struct member **processes = fleet->processes.items;
    size_t count = 0;
    for (size_t i = 0; i < fleet->members.count; i++) {
        if (!fleet->members.items[i]->problem && fleet->members.items[i]->id[0])
            processes[count++] = fleet->members.items[i];
    }
    qsort(processes, count, sizeof(struct member *), compare_copies);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || strcmp(processes[i]->id, processes[fleet->processes.count - 1]->id) != 0)
            processes[fleet->processes.count++] = processes[i];
    }
    qsort(processes, fleet->processes.count, sizeof(struct member *), compare_processes);
    return true;
}

int fleet_refresh(struct fleet *fleet, struct error *error)
{
    fleet->processes.count = 0;
    if (!scan_directories(fleet))
        return error_no_memory(error);
    refresh_members(fleet);
    return list_processes(fleet) ? 0 : error_no_memory(error);
}

/* Asks the kernel, because the profile's figure dates from the process's last allocation. */
static void update_resident_bytes(struct member *member)
{
    struct procfs_status status;
    struct error ignored;
    if (member_is_running(member) && member->visible_pid &&
        procfs_read_status(member->visible_pid, &status, &ignored) == 0) {
        member->digest.resident_bytes = (int64_t)status.resident_bytes;
        member->digest.headroom_bytes = (int64_t)headroom_bytes("", member->visible_pid);
        member->digest.knows_headroom = member->digest.headroom_bytes >= 0;
    }
}

/* An unreadable file does not fail the call. Its member is left without a current digest. */
static int digest_member(struct fleet *fleet, struct member *member, struct error *error)
{
    const struct fleet_options *options = &fleet->options;
    struct profile *profile;
    if (member->digest_is_current)
        return 0;
    if (member_read(member, options->symbolizer, &profile, error) < 0) {
        report_problem(fleet, member);
        return 0;
    }
    int result =
        digest_update(&member->digest, profile, &options->analysis, options->most_parts, error);
    profile_free(profile);
    member->digest_is_current = result == 0;
    update_resident_bytes(member);
    return result;
}

static void read_vitals(struct fleet *fleet, struct member *member)
{
    struct error ignored;
    if (member_read_vitals(member, &ignored) < 0)
        report_problem(fleet, member);
}

/* Drops the processes whose files have turned out to be unreadable, and adds up the rest. */
static int update_programs(struct fleet *fleet, struct error *error)
{
    size_t kept = 0;
    for (size_t i = 0; i < fleet->processes.count; i++)
        if (!fleet->processes.items[i]->problem)
            fleet->processes.items[kept++] = fleet->processes.items[i];
    fleet->processes.count = kept;
    return programs_update(&fleet->programs, fleet->processes.items, kept,
                           fleet->options.keep_ended_ns)
               ? 0
               : error_no_memory(error);
}

int fleet_count_ended(struct fleet *fleet, struct error *error)
{
    int result = fleet_refresh(fleet, error);
    for (size_t i = 0; i < fleet->processes.count; i++)
        if (!member_is_running(fleet->processes.items[i]))
            read_vitals(fleet, fleet->processes.items[i]);
    return result < 0 ? result : update_programs(fleet, error);
}

/* Those that have series will mostly keep them, so they are read only once, for their digest. */
static int read_processes(struct fleet *fleet, struct error *error)
{
    int result = 0;
    for (size_t i = 0; i < fleet->processes.count && result == 0; i++) {
        struct member *member = fleet->processes.items[i];
        if (member->has_series && !member->has_expired)
            result = digest_member(fleet, member, error);
        else if (!member->has_expired)
            read_vitals(fleet, member);
    }
    return result;
}

static int choose_processes(struct fleet *fleet, struct error *error)
{
    struct member **members = fleet->processes.items;
    size_t count = fleet->processes.count;
    int result = 0;
    admission_begin(&fleet->admission, members, count);
    for (size_t i = 0; i < count && result == 0; i++) {
        enum early_reason reason = admission_offer(&fleet->admission, members[i]);
        if (reason && (result = digest_member(fleet, members[i], error)) == 0)
            admission_grant(&fleet->admission, members[i], reason);
    }
    if (result == 0 &&
        !admission_choose(&fleet->admission, members, count, fleet->options.most_processes))
        result = error_no_memory(error);
    return result;
}

int fleet_digest(struct fleet *fleet, struct error *error)
{
    int result = fleet_refresh(fleet, error);
    result = result < 0 ? result : read_processes(fleet, error);
    result = result < 0 ? result : choose_processes(fleet, error);
    fleet->omitted_count = fleet->young_count = 0;
    for (size_t i = 0; i < fleet->processes.count && result == 0; i++) {
        struct member *member = fleet->processes.items[i];
        if (member->has_series) {
            result = digest_member(fleet, member, error);
            continue;
        }
        digest_free(&member->digest);
        member->digest_is_current = false;
        if (admission_qualifies(&fleet->admission, member))
            fleet->omitted_count++;
        else
            fleet->young_count += !member->has_expired && !member->problem;
    }
    return result < 0 ? result : update_programs(fleet, error);
}

size_t fleet_skipped_count(const struct fleet *fleet)
{
    size_t count = 0;
    for (size_t i = 0; i < fleet->members.count; i++)
        count += fleet->members.items[i]->problem != NULL;
    return count;
}
