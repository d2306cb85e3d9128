#include "analyzer/process/launch/destination.h"

#include "analyzer/process/launch/abstract_socket.h"
#include "analyzer/profile/read/reader.h"
#include "analyzer/util/map.h"
#include "analyzer/util/recorder.h"
#include "shared/format/file_name.h"
#include "shared/format/format.h"
#include "shared/format/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define CLAIM_PREFIX "heaptally-output-"

enum { MAX_NAME_ATTEMPTS = 1000 };

void destination_path(const struct destination *destination, const char *name,
                      char path[DESTINATION_PATH_BYTES])
{
    snprintf(path, DESTINATION_PATH_BYTES, "%s/%s", destination->directory, name);
}

/* A symbolic link counts as a file to replace if another user owns it, or if it is named like a
 * profile. */
static bool names_a_directory(const char *output)
{
    struct stat link, target;
    if (stat(output, &target) != 0 || !S_ISDIR(target.st_mode) || lstat(output, &link) != 0)
        return false;
    bool is_trusted = link.st_uid == geteuid() || link.st_uid == 0;
    return !S_ISLNK(link.st_mode) || (is_trusted && !output[file_name_stem_bytes(output)]);
}

static bool is_disk_full(const char *directory)
{
    struct statvfs disk;
    return statvfs(directory, &disk) == 0 && disk.f_blocks > 0 &&
           (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) == 0;
}

/* The next two functions return why the output cannot be used, or NULL if it can. */

static const char *split_output(struct destination *destination, const char *output)
{
    const char *name = names_a_directory(output) ? "" : basename(output);
    int length = (int)(strlen(output) - strlen(name));
    bool lacks_slash = length > 0 && output[length - 1] != '/';
    if (strlen(name) > NAME_MAX || length >= PATH_MAX - 1)
        return strerror(ENAMETOOLONG);
    snprintf(destination->name, sizeof destination->name, "%s", name);
    snprintf(destination->shown_directory, PATH_MAX, "%.*s%s", length, output,
             lacks_slash ? "/" : "");
    if (!realpath(length ? destination->shown_directory : ".", destination->directory) ||
        faccessat(AT_FDCWD, destination->directory, R_OK | W_OK | X_OK, AT_EACCESS) != 0)
        return strerror(errno);
    return is_disk_full(destination->directory) ? strerror(ENOSPC) : NULL;
}

static const char *check_file_kind(const struct destination *destination)
{
    char path[DESTINATION_PATH_BYTES];
    struct stat target;
    destination_path(destination, destination->name, path);
    /* /dev/stdout and /dev/fd/1 are links, and may well lead to a regular file. */
    bool is_special = strcmp(destination->directory, "/dev") == 0 ||
                      strncmp(destination->directory, "/proc/", strlen("/proc/")) == 0;
    if (is_special ||
        (stat(path, &target) == 0 && !S_ISREG(target.st_mode) && !S_ISDIR(target.st_mode)))
        return "a profile must be a regular file";
    return NULL;
}

static bool move_to_temporary_directory(struct destination *destination)
{
    const char *base = getenv("TMPDIR");
    char directory[PATH_MAX - 1];
    snprintf(directory, sizeof directory, "%s/heaptally-XXXXXX",
             base && base[0] == '/' ? base : "/tmp");
    if (!mkdtemp(directory))
        return false;
    snprintf(destination->directory, PATH_MAX, "%s", directory);
    snprintf(destination->shown_directory, PATH_MAX, "%s/", directory);
    destination->name[0] = '\0';
    destination->is_temporary = true;
    return true;
}

/* Reserves the path by binding a socket that is named after it. The file's own lock is not enough,
 * because a run needs the path from before the file exists until it is finished. The kernel
 * releases the socket's name however the run ends. */
static bool claim_name(struct destination *destination, const char *path)
{
    int claim = abstract_socket_bind(CLAIM_PREFIX, map_hash_string(path));
    destination->claim = claim < 0 ? -1 : claim;
    if (claim == -EADDRINUSE)
        return false;
    int old = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (old < 0)
        return true;
    /* The socket was free, so an attach that wrote this file has ended, even if its idle process
     * still holds the lock. */
    struct profile_peek peek;
    struct error ignored;
    bool is_free =
        recorder_probe_own(old) != RECORDER_ALIVE ||
        (profile_peek_descriptor(old, path, &peek, &ignored) == 0 && peek.flags & FORMAT_ATTACHED);
    close(old);
    return is_free;
}

/* Returns why an old file cannot be replaced, or NULL. A symbolic link counts as the old file. */
static const char *prepare_to_replace(struct destination *destination)
{
    char path[DESTINATION_PATH_BYTES];
    destination_path(destination, destination->name, path);
    if (!claim_name(destination, path))
        return "another process is recording to it";
    struct stat old, directory;
    if (lstat(path, &old) != 0 || stat(destination->directory, &directory) != 0)
        return errno == ENOENT ? NULL : strerror(errno);
    uid_t user = geteuid();
    if (directory.st_mode & S_ISVTX && user && user != old.st_uid && user != directory.st_uid)
        return strerror(EPERM);
    destination->old_stamp = launch_file_stamp(&old);
    return NULL;
}

static void add_pid_to_name(struct destination *destination)
{
    static const char ending[] = "." FILE_NAME_PID_MARK FORMAT_EXTENSION;
    size_t length = file_name_stem_bytes(destination->name);
    if (length + sizeof ending <= sizeof destination->name)
        memcpy(destination->name + length, ending, sizeof ending);
}

bool destination_open(struct destination *destination, const char *output, bool replaces,
                      struct error *warning)
{
    *destination = (struct destination){.claim = -1};
    output = output ? output : "";
    destination->discards = strcmp(output, "/dev/null") == 0;
    const char *reason = split_output(destination, output);
    if (!reason)
        reason = check_file_kind(destination);
    if (reason) {
        /* If no temporary directory can be made either, the runtime gives the warning. */
        if (!move_to_temporary_directory(destination) || destination->discards)
            return true;
        error_set(warning, EIO, "cannot write to %s (%s); recording to %s instead",
                  *output ? output : "the current directory", reason, destination->shown_directory);
        return false;
    }
    if (!replaces || !destination->name[0] || strstr(destination->name, FILE_NAME_PID_MARK))
        return true;
    reason = prepare_to_replace(destination);
    if (!reason)
        return true;
    add_pid_to_name(destination);
    error_set(warning, EBUSY, "cannot replace %s (%s); recording to %s%.*s.PID%s instead", output,
              reason, destination->shown_directory, (int)file_name_stem_bytes(basename(output)),
              basename(output), FORMAT_EXTENSION);
    return false;
}

void destination_drop_old_file(const struct destination *destination)
{
    char path[DESTINATION_PATH_BYTES];
    struct stat file;
    destination_path(destination, destination->name, path);
    if (lstat(path, &file) == 0 && launch_file_stamp(&file) == destination->old_stamp)
        unlink(path);
}

void destination_close(struct destination *destination)
{
    if (destination->claim >= 0)
        close(destination->claim);
    if (destination->is_temporary)
        rmdir(destination->directory); /* Only if it is empty. */
}

bool destination_may_hold(const struct destination *destination, const char *name)
{
    if (!destination->name[0])
        return file_name_stem_bytes(name) < strlen(name);
    const char *mark = strstr(destination->name, FILE_NAME_PID_MARK);
    size_t fixed =
        mark ? (size_t)(mark - destination->name) : file_name_stem_bytes(destination->name);
    return strncmp(name, destination->name, fixed) == 0;
}

/* Takes a path, or refuses it with -EEXIST. */
typedef int path_taker(const char *path);

static int create(const char *path)
{
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return descriptor >= 0 ? descriptor : -errno;
}

static int check_is_free(const char *path)
{
    struct stat file;
    return lstat(path, &file) == 0 ? -EEXIST : 0;
}

static int try_name(const struct destination *destination, const struct text *name,
                    path_taker *take, char path[DESTINATION_PATH_BYTES])
{
    if (name->overflowed)
        return -ENAMETOOLONG;
    destination_path(destination, name->data, path);
    return take(path);
}

static int try_child_names(const struct destination *destination, const char *program, uint32_t pid,
                           path_taker *take, char path[DESTINATION_PATH_BYTES])
{
    char buffer[NAME_MAX + 1], plain[NAME_MAX + 1];
    struct text plain_program = TEXT_IN(plain);
    for (const char *each = program; *each; each++)
        text_add_bytes(&plain_program, *each == '/' || (unsigned char)*each < ' ' ? "_" : each, 1);
    int result = -EEXIST;
    for (unsigned attempt = 1; result == -EEXIST && attempt <= MAX_NAME_ATTEMPTS; attempt++) {
        struct text name = TEXT_IN(buffer);
        file_name_add_side(&name, destination->name, plain, pid, attempt);
        result = try_name(destination, &name, take, path);
    }
    return result;
}

int destination_create_child_file(const struct destination *destination, const char *program,
                                  uint32_t pid, char path[DESTINATION_PATH_BYTES])
{
    return try_child_names(destination, program, pid, create, path);
}

int destination_choose_path(const struct destination *destination, const char *program,
                            uint32_t pid, char path[DESTINATION_PATH_BYTES])
{
    char buffer[NAME_MAX + 1];
    struct text name = TEXT_IN(buffer);
    file_name_add_expanded(&name, destination->name, pid);
    int result = name.length ? try_name(destination, &name, check_is_free, path) : -EEXIST;
    if (result != -EEXIST)
        return result;
    return destination->old_stamp ? 0
                                  : try_child_names(destination, program, pid, check_is_free, path);
}
