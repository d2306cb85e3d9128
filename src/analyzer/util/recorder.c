#include "analyzer/util/recorder.h"

#include "analyzer/util/files.h"
#include "analyzer/util/strings.h"
#include "shared/base/stat.h"
#include "shared/format/format.h"
#include "shared/format/identity.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { PROC_PATH_BYTES = 64, LINE_BYTES = 256 };

struct search {
    uint32_t own_pid;
    uint64_t identity;
    uint64_t inode; /* Of a file that the process must have mapped, or 0. */
    char boot_id[64];
    /* About the process that is being looked at. */
    bool has_pid, has_file;
};

/* The last number of the last such line is the PID in the innermost namespace. */
static bool check_status_line(void *context, char *line)
{
    struct search *search = context;
    if (starts_with(line, "Tgid:\t") || starts_with(line, "NStgid:\t"))
        search->has_pid = strtoul(strrchr(line, '\t'), NULL, 10) == search->own_pid;
    return true;
}

/* "7f00-7f80 rw-s 00000000 fe:01 131 PATH". On overlayfs the device is not that of stat(). */
static bool check_maps_line(void *context, char *line)
{
    struct search *search = context;
    const char *shared = strstr(line, " rw-s "), *device = shared ? strchr(shared, ':') : NULL;
    const char *inode = device ? strchr(device, ' ') : NULL;
    search->has_file = inode && strtoull(inode, NULL, 10) == search->inode;
    return !search->has_file;
}

static int visit_lines(struct search *search, pid_t pid, const char *name, line_visitor *visit)
{
    char path[PROC_PATH_BYTES], line[LINE_BYTES];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return files_read_lines(path, line, sizeof line, visit, search);
}

static bool is_wanted(struct search *search, pid_t pid)
{
    char path[PROC_PATH_BYTES], stat[STAT_BYTES];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    files_read_start(path, stat, sizeof stat);
    uint64_t identity =
        identity_of_process(stat_number(stat, STAT_START_TICKS), 0, search->boot_id);
    if (!identity || (uint32_t)identity != (uint32_t)search->identity)
        return false;
    /* A main thread that has called pthread_exit is a zombie too, and shows no mappings. */
    bool is_zombie = strchr("ZX", *stat_field(stat, STAT_STATE));
    search->has_pid = search->has_file = false;
    visit_lines(search, pid, "status", check_status_line);
    if (!search->has_pid || (is_zombie && stat_number(stat, STAT_THREADS) <= 1))
        return false;
    /* The mapping tells the profile from a copy, and from that of a program before an exec. Only
     * those who may debug the process see its mappings. */
    return !search->inode || is_zombie ||
           visit_lines(search, pid, "maps", check_maps_line) == -EACCES || search->has_file;
}

static pid_t find(struct search search)
{
    files_read_start(IDENTITY_BOOT_PATH, search.boot_id, sizeof search.boot_id);
    if (is_wanted(&search, (pid_t)search.own_pid))
        return (pid_t)search.own_pid;
    /* In a container, it has another PID. */
    DIR *listing = opendir("/proc");
    if (!listing)
        return 0;
    pid_t found = 0;
    for (const struct dirent *entry; !found && (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        found = pid && is_wanted(&search, pid) ? pid : 0;
    }
    closedir(listing);
    return found;
}

pid_t recorder_find_pid(uint32_t own_pid, uint64_t identity)
{
    return identity ? find((struct search){.own_pid = own_pid, .identity = identity}) : 0;
}

/* All zero unless the file is unfinished. */
static struct format_process read_process(int descriptor)
{
    struct format_start start = {0};
    if (pread(descriptor, &start, sizeof start, 0) < 0 || start.header.flags & FORMAT_FINISHED)
        return (struct format_process){0};
    return start.process;
}

/* A child that came from clone() runs no fork handler, and keeps the descriptor with the lock. */
static bool has_left_lock_to_child(const struct format_process *process)
{
    return process->flags & FORMAT_WEAK_LOCK && process->pid_namespace &&
           process->pid_namespace == files_identify_path(IDENTITY_PID_NAMESPACE_PATH).inode &&
           getpgid((pid_t)process->pid) < 0 && errno == ESRCH;
}

static bool records_without_lock(int descriptor, const struct format_process *process)
{
    if (process->state != FORMAT_STATE_RUNNING || !process->process_identity ||
        process->flags & (FORMAT_DETACHED | FORMAT_SNAPSHOT))
        return false;
    /* Neither attach nor older runtimes set the flag. */
    struct statfs system;
    bool has_weak_lock =
        process->flags & FORMAT_WEAK_LOCK ||
        (fstatfs(descriptor, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC);
    struct search search = {.own_pid = process->pid,
                            .identity = process->process_identity,
                            .inode = files_identify(descriptor).inode};
    return has_weak_lock && find(search);
}

enum recorder_state recorder_probe_own(int descriptor)
{
    /* Shared locks do not exclude each other, so two readers can probe at once. */
    bool is_locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0;
    if (is_locked && errno != EWOULDBLOCK)
        return RECORDER_UNKNOWN;
    if (!is_locked)
        flock(descriptor, LOCK_UN);
    struct format_process process = read_process(descriptor);
    bool is_alive =
        is_locked ? !has_left_lock_to_child(&process) : records_without_lock(descriptor, &process);
    return is_alive ? RECORDER_ALIVE : RECORDER_GONE;
}

enum recorder_state recorder_probe(int descriptor)
{
    char path[PROC_PATH_BYTES];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    int own = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (own < 0)
        return RECORDER_UNKNOWN;
    enum recorder_state state = recorder_probe_own(own);
    close(own);
    return state;
}
