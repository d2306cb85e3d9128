#include "analyzer/process/inspect/find.h"

#include "analyzer/process/procfs/procfs.h"
#include "analyzer/util/files.h"
#include "analyzer/util/strings.h"
#include "shared/base/stat.h"
#include "shared/format/attach.h"
#include "shared/format/format.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMFD_PATH "/memfd:" FORMAT_MEMFD_NAME " (deleted)"

struct search {
    pid_t pid;
    struct procfs_status status;
    int descriptor; /* Of the best profile so far, or -1. */
    struct profile_peek peek;
    /* For the message if there is none. */
    bool has_runtime;
    int unreachable_code;
    char unreachable_path[PATH_MAX];
};

bool process_is_recording(const struct profile_peek *peek)
{
    return peek->state == FORMAT_STATE_RUNNING && !peek->finished &&
           !(peek->flags & FORMAT_DETACHED);
}

static bool is_better(const struct profile_peek *peek, const struct search *search)
{
    if (search->descriptor < 0)
        return true;
    if (process_is_recording(peek) != process_is_recording(&search->peek))
        return process_is_recording(peek);
    return peek->start_monotonic_ns > search->peek.start_monotonic_ns;
}

/* Takes an O_PATH descriptor: to open a device that the process has mapped might disturb it. */
static int consider(struct search *search, int handle)
{
    struct stat file;
    int descriptor = -ENODEV;
    if (fstat(handle, &file) == 0 && S_ISREG(file.st_mode))
        descriptor = procfs_open(getpid(), O_RDONLY | O_NONBLOCK, "fd/%d", handle);
    close(handle);
    if (descriptor < 0)
        return descriptor;

    struct error ignored;
    struct profile_peek peek;
    /* A forked child may still hold its parent's descriptor. */
    if (profile_peek_descriptor(descriptor, "", &peek, &ignored) == 0 && !peek.finished &&
        peek.pid == (uint32_t)search->status.own_pid && is_better(&peek, search)) {
        int worse = search->descriptor;
        search->descriptor = descriptor;
        search->peek = peek;
        descriptor = worse;
    }
    if (descriptor >= 0)
        close(descriptor);
    return 0;
}

/* The kernel prints a newline in a path as \012, and leaves a real backslash alone. */
static void restore_newlines(char *path)
{
    for (char *escape = path; (escape = strstr(escape, "\\012"));) {
        *escape++ = '\n';
        memmove(escape, escape + 3, strlen(escape + 3) + 1);
    }
}

/* A file that got its name after it was mapped still shows as "DIRECTORY/#INODE (deleted)". */
static int open_by_inode(pid_t pid, const char *path, uint64_t inode)
{
    char directory[PATH_MAX + sizeof "root"];
    snprintf(directory, sizeof directory, "root%.*s", (int)(basename(path) - path), path);
    DIR *listing = procfs_open_listing(pid, directory);
    if (!listing)
        return -ENOENT;
    int handle = -1;
    for (struct dirent *entry; handle < 0 && (entry = readdir(listing));) {
        if (entry->d_ino == inode)
            handle = openat(dirfd(listing), entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    closedir(listing);
    return handle < 0 ? -ENOENT : handle;
}

static int open_in_root_of(pid_t pid, const char *path, uint64_t inode)
{
    return basename(path)[0] == '#' && ends_with(path, " (deleted)")
               ? open_by_inode(pid, path, inode)
               : procfs_open(pid, O_PATH, "root%s", path);
}

/* map_files works whatever became of the name, but only for a privileged reader. */
static int open_mapped_file(pid_t pid, const struct procfs_mapping *mapping)
{
    int handle =
        procfs_open(pid, O_PATH, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    if (handle >= 0)
        return handle;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", mapping->path);
    restore_newlines(path);
    handle = open_in_root_of(pid, path, mapping->inode);
    /* After a chroot, the path is still given from the reader's root. */
    return handle >= 0 ? handle : open_in_root_of(getpid(), path, mapping->inode);
}

static void search_mapping(struct search *search, const struct procfs_mapping *mapping)
{
    if (strncmp(basename(mapping->path), "libheaptally", strlen("libheaptally")) == 0 &&
        !strstr(mapping->path, ATTACH_AGENT_NAME))
        search->has_runtime = true;
    if (!mapping->shared || mapping->offset != 0 || mapping->path[0] != '/')
        return;
    int handle = open_mapped_file(search->pid, mapping);
    int result = handle < 0 ? handle : consider(search, handle);
    if (result < 0 &&
        (strstr(mapping->path, FORMAT_EXTENSION) || !strcmp(mapping->path, MEMFD_PATH))) {
        search->unreachable_code = -result;
        snprintf(search->unreachable_path, PATH_MAX, "%s", mapping->path);
    }
}

static int search_mappings(struct search *search, struct error *error)
{
    struct procfs_maps maps;
    int result = procfs_maps_open(&maps, search->pid, error);
    if (result < 0)
        return result;
    for (struct procfs_mapping mapping; procfs_maps_next(&maps, &mapping);)
        search_mapping(search, &mapping);
    procfs_maps_close(&maps);
    return 0;
}

static void search_descriptors(struct search *search)
{
    DIR *listing = procfs_open_listing(search->pid, "fd");
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        char target[sizeof MEMFD_PATH + 1] = "";
        if (readlinkat(dirfd(listing), entry->d_name, target, sizeof target - 1) < 0 ||
            strcmp(target, MEMFD_PATH) != 0)
            continue;
        int handle = openat(dirfd(listing), entry->d_name, O_PATH | O_CLOEXEC);
        if (handle >= 0)
            consider(search, handle);
    }
    closedir(listing);
}

pid_t process_living_thread(pid_t pid)
{
    struct procfs_status status;
    struct error ignored;
    if (procfs_read_status(pid, &status, &ignored) < 0 || status.state != 'Z')
        return pid;
    DIR *listing = procfs_open_listing(pid, "task");
    if (!listing)
        return pid;
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] != '.')
            pid = (pid_t)strtol(entry->d_name, NULL, 10);
    }
    closedir(listing);
    return pid;
}

bool process_is_bare_fork(pid_t pid)
{
    enum { PF_FORKNOEXEC = 0x40 };
    char path[32], stat[STAT_BYTES];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    files_read_start(path, stat, sizeof stat);
    return stat_number(stat, STAT_FLAGS) & PF_FORKNOEXEC;
}

static int explain_absence(const struct search *search, pid_t pid, struct error *error)
{
    const char *name = search->status.name;
    if (search->unreachable_code == ENOENT)
        return error_set(error, ESTALE,
                         "process %d (%s) records to %s, which only root can still open; use sudo",
                         pid, name, search->unreachable_path);
    if (search->unreachable_code)
        return error_set(error, EACCES,
                         "process %d (%s) records to %s, which cannot be opened (%s); run "
                         "heaptally as the file's owner or with sudo",
                         pid, name, search->unreachable_path, strerror(search->unreachable_code));
    if (search->has_runtime && process_is_bare_fork(pid))
        return error_set(error, ENODATA,
                         "process %d (%s) is not tracked yet: a forked child gets its profile when "
                         "it first allocates, unless --no-children was given; try again later",
                         pid, name);
    if (search->has_runtime)
        return error_set(
            error, ENODATA,
            "process %d (%s) has loaded heaptally but is not tracked yet, or at all: tracking "
            "stays off under a sanitizer or --no-children, and after a warning at its start",
            pid, name);
    return error_set(error, ENODATA,
                     "process %d (%s) is not tracked; start it with 'heaptally run', or use "
                     "'heaptally attach --pid %d'",
                     pid, name, pid);
}

int process_open_profile(pid_t pid, int *descriptor, struct error *error)
{
    struct search search = {.descriptor = -1};
    int result = procfs_read_status(pid, &search.status, error);
    if (result < 0)
        return result;
    search.pid = process_living_thread(pid);
    result = search_mappings(&search, error);
    if (result < 0)
        return result;
    if (search.descriptor < 0 || !process_is_recording(&search.peek))
        search_descriptors(&search);
    if (search.descriptor < 0)
        return explain_absence(&search, pid, error);
    *descriptor = search.descriptor;
    return 0;
}

/* Leaves the buffer empty if the file cannot be read. */
static void read_start(int descriptor, char *buffer, size_t capacity)
{
    memset(buffer, 0, capacity);
    if (descriptor < 0)
        return;
    if (read(descriptor, buffer, capacity - 1) < 0)
        buffer[0] = '\0';
    close(descriptor);
}

pid_t process_behind_run(pid_t pid)
{
    static const char words[] = "heaptally\0run";
    char line[PATH_MAX];
    read_start(procfs_open(pid, O_RDONLY, "cmdline"), line, sizeof line - sizeof words);
    if (memcmp(basename(line), words, sizeof words) != 0)
        return pid;
    /* The oldest child comes first. */
    read_start(procfs_open(pid, O_RDONLY, "task/%d/children", pid), line, sizeof line);
    pid_t command = (pid_t)strtol(line, NULL, 10);
    return command > 0 ? command : pid;
}
