#include "analyzer/serve/member_file.h"

#include "analyzer/process/launch/untracked.h"
#include "analyzer/profile/write/writer.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/files.h"
#include "analyzer/util/strings.h"
#include "shared/format/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

/* `heaptally run` finishes its command's profile itself, and the program that follows an exec may
 * rename or delete the profile before it. Both get this long. */
#define GRACE_NS 1000000000U
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

/* On overlayfs a running process may hold no lock, and then looks killed from any PID namespace
 * that does not have it. */
static bool may_be_out_of_sight(const struct profile_peek *peek)
{
    if (!(peek->flags & FORMAT_WEAK_LOCK) || peek->state != FORMAT_STATE_KILLED || peek->finished)
        return false;
    uint64_t own = files_identify_path(IDENTITY_PID_NAMESPACE_PATH).inode;
    return own != FIRST_PID_NAMESPACE && own != peek->pid_namespace;
}

bool member_file_is_ours(const struct member *member)
{
    const struct profile_peek *peek = &member->peek;
    bool is_awaited = !peek->finished && (peek->run_id || peek->state == FORMAT_STATE_REPLACED) &&
                      clock_ns(CLOCK_REALTIME) - member->ended_unix_ns < GRACE_NS;
    return member->is_in_directory && member->id[0] && !member->problem && !peek->locked &&
           peek->state != FORMAT_STATE_RUNNING && !profile_peek_is_snapshot(peek) && !is_awaited &&
           !may_be_out_of_sight(peek);
}

/* Returns a descriptor of the file's directory. */
static int open_directory(const struct member *member, struct error *error)
{
    char path[PATH_MAX];
    const char *name = base_name(member->name);
    /* The user may have named a link to a watched directory, but below it no link is followed. */
    snprintf(path, sizeof path, "%.*s", (int)(name - member->name) - member->is_in_subdirectory,
             member->name);
    int directory = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat now;
    if (directory >= 0 && fstatat(directory, name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
        now.st_dev == member->status.st_dev && now.st_ino == member->status.st_ino)
        return directory;
    if (directory >= 0)
        close(directory);
    return error_set(error, ESTALE, "%s has just been replaced", member->name);
}

static int write_finished(const struct member *member, const struct profile *profile, int directory,
                          struct error *error)
{
    char path[PATH_MAX];
    struct output output;
    snprintf(path, sizeof path, "/proc/self/fd/%d/%s", directory, base_name(member->name));
    int result = output_open(&output, path, OUTPUT_CLAIMED, error);
    if (result < 0)
        return result;
    /* Only a privileged server can give a file away, and any other would take it from its owner. */
    if (member->status.st_uid != geteuid() &&
        fchown(fileno(output.stream), member->status.st_uid, member->status.st_gid) != 0)
        result = -errno;
    if (result == 0)
        result = profile_write_stream(profile, output.stream, error);
    /* The file's time says when the process ended, also to the next server. */
    struct timespec ended = {(time_t)(member->ended_unix_ns / 1000000000U),
                             (long)(member->ended_unix_ns % 1000000000U)};
    if (result == 0 && fflush(output.stream) == 0)
        futimens(fileno(output.stream), (struct timespec[]){ended, ended});
    if (result == 0)
        return output_commit(&output, error);
    output_discard(&output);
    return result;
}

int member_file_finish(struct member *member, struct symbolizer *symbolizer, struct error *error)
{
    struct profile *profile;
    int result = member_read(member, symbolizer, &profile, error);
    if (result < 0)
        return result;
    untracked_explain_exec(profile, false);
    int directory = result = open_directory(member, error);
    if (directory >= 0) {
        result = write_finished(member, profile, directory, error);
        if (result == 0 &&
            fstatat(directory, base_name(member->name), &member->status, AT_SYMLINK_NOFOLLOW) == 0)
            member->peek.finished = true;
        close(directory);
    }
    profile_free(profile);
    if (result < 0 && result != -ESTALE)
        error_set_system(error, -result, "--keep-files cannot finish %s", member->name);
    return result;
}

int member_file_delete(struct member *member, struct error *error)
{
    int directory = open_directory(member, error);
    if (directory < 0)
        return directory;
    int result =
        unlinkat(directory, base_name(member->name), 0) == 0
            ? 0
            : error_set_system(error, errno, "--keep-files cannot delete %s", member->name);
    close(directory);
    return result;
}
