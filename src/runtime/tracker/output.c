#include "runtime/tracker/output.h"

#include "runtime/os/log.h"
#include "runtime/tracker/host.h"
#include "runtime/tracker/run_link.h"
#include "shared/format/file_name.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* The size of the hole after the contents. A file that cannot be resized later needs a large one.
 */
#define LEAD_BYTES (64ULL << 20)
#define FIXED_LEAD_BYTES (4ULL << 30)

#define DESCRIPTOR_PREFIX "/proc/self/fd/"

enum { MOST_NAMES = 10000, HIGH_DESCRIPTOR = 1000 };

static struct {
    bool wants_file;
    char directory[PATH_MAX]; /* Absolute, and ends in a slash. */
    char name[NAME_MAX + 1];  /* Empty for the default names. May hold %p. */
    int error_code;
    struct file_identity root;
    char path[PATH_MAX]; /* Of this process's file. */
    char other_path[PATH_MAX];
    int kept_fd; /* 0: none. The host may have closed it, and reused its number. */
    struct file_identity kept_identity;
} output;

/* A link under the name of a profile may have been planted, and is not followed. */
static bool is_directory(const char *path)
{
    int flags = path[file_name_stem_bytes(path)] ? AT_SYMLINK_NOFOLLOW : 0;
    struct stat status = {0};
    return SYS_CALL(newfstatat, AT_FDCWD, path, &status, flags) == 0 && S_ISDIR(status.st_mode);
}

void output_choose(const char *chosen)
{
    output.wants_file = chosen != NULL;
    output.error_code = 0;
    if (!chosen)
        return;
    output.root = sys_identify_path("/");
    struct text directory = TEXT_IN(output.directory);
    struct text name = TEXT_IN(output.name);
    if (chosen[0] != '/') {
        long bytes = SYS_CALL(getcwd, output.other_path, sizeof output.other_path);
        output.error_code = bytes < 0 ? (int)-bytes : 0;
        text_add(&directory, bytes < 0 ? "" : output.other_path);
        text_add(&directory, "/");
    }
    const char *slash = strrchr(chosen, '/');
    const char *base = is_directory(chosen) ? strchr(chosen, '\0') : slash ? slash + 1 : chosen;
    text_add_bytes(&directory, chosen, (size_t)(base - chosen));
    if (directory.data[directory.length - 1] != '/')
        text_add(&directory, "/");
    text_add(&name, base);
    if (directory.overflowed || name.overflowed)
        output.error_code = ENAMETOOLONG;
}

static struct text in_directory(char *buffer, const char *name, uint32_t pid)
{
    struct text path = text_in(buffer, PATH_MAX);
    text_add(&path, output.directory);
    file_name_add_expanded(&path, name, pid);
    return path;
}

static struct text side_name(char *buffer, const char *program, uint32_t pid, unsigned counter)
{
    struct text path = in_directory(buffer, "", pid);
    file_name_add_side(&path, output.name, program, pid, counter);
    return path;
}

static bool is_unnamed(const char *path)
{
    return strncmp(path, DESCRIPTOR_PREFIX, strlen(DESCRIPTOR_PREFIX)) == 0;
}

/* Renames a file, or names one that has only a descriptor. Fails if anything exists under the new
 * name, even a symbolic link. */
static int move(const char *from, const struct text *to)
{
    if (to->overflowed)
        return -ENAMETOOLONG;
    if (is_unnamed(from))
        return (int)SYS_CALL(linkat, AT_FDCWD, from, AT_FDCWD, to->data, AT_SYMLINK_FOLLOW);
    int result = (int)SYS_CALL(renameat2, AT_FDCWD, from, AT_FDCWD, to->data, RENAME_NOREPLACE);
    if (result != -EINVAL && result != -ENOSYS)
        return result;
    result = (int)SYS_CALL(linkat, AT_FDCWD, from, AT_FDCWD, to->data, 0);
    if (result == 0)
        SYS_CALL(unlinkat, AT_FDCWD, from, 0);
    return result;
}

static int move_to_side(const char *from, char *buffer, const char *program, uint32_t pid)
{
    int result = -EEXIST;
    for (unsigned counter = 1; result == -EEXIST && counter < MOST_NAMES; counter++) {
        struct text path = side_name(buffer, program, pid, counter);
        result = move(from, &path);
    }
    return result;
}

/* Whether a file is the profile of a program that this same process ran before an exec. */
static bool is_predecessor(const char *path, const struct format_process *own, char *program)
{
    struct format_start start = {0};
    int fd = sys_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return false;
    SYS_CALL(pread64, fd, &start, sizeof start, 0);
    /* The text chunk comes second, and the program's name early in it. */
    SYS_CALL(pread64, fd, program, LAUNCH_PROGRAM_BYTES - 1,
             sys_page_bytes() + sizeof start.chunk + start.process.program);
    bool is_in_use = SYS_CALL(flock, fd, LOCK_SH | LOCK_NB) < 0;
    sys_close(fd);
    return !is_in_use && !memcmp(start.header.magic, FORMAT_MAGIC, sizeof start.header.magic) &&
           !(start.header.flags & FORMAT_FINISHED) && start.process.pid == own->pid &&
           start.header.run_id == host.run_id && (own->process_identity || host.run_id) &&
           start.process.process_identity == own->process_identity && !strchr(program, '/');
}

static bool deserves_main_name(uint32_t pid, bool is_forked)
{
    if (!output.name[0] || strstr(output.name, FILE_NAME_PID_MARK))
        return output.name[0];
    return !is_forked && (!host.run_id || pid == host.run_pid);
}

/* A file cannot be linked over another, so the profile has a child's name for a moment. */
static void replace_old_file(uint32_t pid)
{
    struct text path = in_directory(output.other_path, output.name, pid);
    struct stat old = {0};
    if (SYS_CALL(newfstatat, AT_FDCWD, path.data, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
        launch_file_stamp(&old) == host.run_old_stamp &&
        SYS_CALL(renameat, AT_FDCWD, output.path, AT_FDCWD, path.data) == 0)
        memcpy(output.path, path.data, path.length + 1);
}

static int give_name(const char *temporary, const struct format_process *process, bool is_forked)
{
    bool is_main = deserves_main_name(process->pid, is_forked);
    if (is_main) {
        struct text path = in_directory(output.path, output.name, process->pid);
        char program[LAUNCH_PROGRAM_BYTES] = "";
        int result = move(temporary, &path);
        if (result == -EEXIST && is_predecessor(path.data, process, program) &&
            move_to_side(path.data, output.other_path, program, process->pid) == 0)
            result = move(temporary, &path);
        if (result != -EEXIST)
            return result;
    }
    int result = move_to_side(temporary, output.path, host.program, process->pid);
    if (result == 0 && is_main && host.run_old_stamp)
        replace_old_file(process->pid);
    return result;
}

/* Keeps a duplicate, on a number that is out of the host's way. */
static void keep_descriptor(int fd)
{
    uint64_t limit = sys_limit(RLIMIT_NOFILE);
    output.kept_fd =
        (int)SYS_CALL(fcntl, fd, F_DUPFD_CLOEXEC,
                      limit > HIGH_DESCRIPTOR ? HIGH_DESCRIPTOR : limit - limit / 8 - 1);
    output.kept_identity = sys_identify_fd(fd);
}

static bool has_descriptor(void)
{
    return output.kept_fd > 0 &&
           file_identity_equals(output.kept_identity, sys_identify_fd(output.kept_fd));
}

/* Does not close the descriptor. */
static int open_store(const struct output_request *request, int fd, uint64_t lead_bytes)
{
    int result = store_open(request->store, request->memory, fd, lead_bytes);
    if (result == 0)
        request->describe(request->context);
    return result;
}

/* Closes the descriptor. overlayfs maps the file of the layer below, so there the mapping does not
 * keep the lock, and a duplicate has to. */
static int finish_opening(const struct output_request *request, int fd, int result)
{
    struct statfs system = {0};
    if (result == 0 && SYS_CALL(fstatfs, fd, &system) == 0 &&
        system.f_type == OVERLAYFS_SUPER_MAGIC) {
        SET_BITS(request->store->process->flags, FORMAT_WEAK_LOCK);
        keep_descriptor(fd);
    }
    sys_close(fd);
    return result;
}

/* Creates a file that no kill can leave behind, or else one with a hidden name. Returns its
 * descriptor or -errno, and a path that leads to it. */
static int create_temporary(uint32_t pid, char *buffer)
{
    int fd = sys_open(output.directory, O_RDWR | O_TMPFILE);
    struct text path = text_in(buffer, PATH_MAX);
    if (fd >= 0) {
        text_add(&path, DESCRIPTOR_PREFIX);
        text_add_decimal(&path, (uint64_t)fd);
        if (file_identity_equals(sys_identify_fd(fd), sys_identify_path(path.data)))
            return fd;
        sys_close(fd);
    }
    path = in_directory(buffer, ".heaptally-", pid);
    text_add_hex(&path, sys_random());
    return sys_open(path.data, O_RDWR | O_CREAT | O_EXCL);
}

/* Mappings that were made before the file had a name show none. This one is never touched, and
 * shows the name to --pid, lsof and /proc/PID/maps. */
static void map_by_name(void)
{
    int fd = sys_open(output.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    long page = SYS_CALL(mmap, NULL, sys_page_bytes(), PROT_NONE, MAP_SHARED, fd, 0);
    if (page > 0)
        SYS_CALL(madvise, page, sys_page_bytes(), MADV_DONTFORK);
    sys_close(fd);
}

static int open_named(const struct output_request *request)
{
    static char temporary[PATH_MAX];
    if (output.error_code)
        return -output.error_code;
    /* After chroot, the path would lead into the host's own files. */
    if (!file_identity_equals(output.root, sys_identify_path("/")))
        return -ENOENT;
    int fd = create_temporary(request->pid, temporary);
    if (fd < 0)
        return fd;
    int result = open_store(request, fd, LEAD_BYTES);
    if (result == 0) {
        result = give_name(temporary, request->store->process, request->is_forked);
        if (result < 0)
            store_discard(request->store);
    }
    if (result == 0)
        request->store->path = output.path;
    if (result == 0 && is_unnamed(temporary))
        map_by_name();
    if (result < 0 && !is_unnamed(temporary))
        SYS_CALL(unlinkat, AT_FDCWD, temporary, 0);
    return finish_opening(request, fd, result);
}

static int open_from_run(const struct output_request *request)
{
    int fd = run_link_request_file(request->pid);
    return fd < 0 ? fd : finish_opening(request, fd, open_store(request, fd, FIXED_LEAD_BYTES));
}

/* A descriptor stays open, so that --pid finds the profile. */
static int open_in_memory(const struct output_request *request)
{
    int fd = (int)SYS_CALL(memfd_create, FORMAT_MEMFD_NAME, MFD_CLOEXEC);
    if (fd < 0)
        return fd;
    SYS_CALL(fchmod, fd, 0600);
    int result = open_store(request, fd, FIXED_LEAD_BYTES);
    if (result == 0)
        keep_descriptor(fd);
    sys_close(fd);
    return result;
}

static void warn_of_no_file(uint32_t pid, int error_code)
{
    char buffer[384];
    struct text message = TEXT_IN(buffer);
    text_add(&message, "the profile of process ");
    text_add_decimal(&message, pid);
    text_add(&message, " is in memory only, for --pid: cannot create a file in ");
    text_add(&message, output.directory);
    log_warning(message.data, error_code);
}

int output_open(const struct output_request *request)
{
    if (!output.wants_file)
        return open_in_memory(request);
    int file_result = open_named(request);
    if (file_result == 0 || (host.run_id && open_from_run(request) == 0))
        return 0;
    int result = open_in_memory(request);
    /* `run` says itself what became of its profiles. */
    if (result == 0 && !host.run_id)
        warn_of_no_file(request->pid, -file_result);
    return result;
}

/* No descriptor is kept, because children of the process would inherit it and with it the lock. */
int output_open_given(const struct output_request *request, int fd)
{
    return open_store(request, fd, FIXED_LEAD_BYTES);
}

void output_leave_to_parent(void)
{
    if (has_descriptor())
        sys_close(output.kept_fd);
    output.kept_fd = 0;
}

void output_renew_lock(const struct store *store)
{
    if (!(LOAD(store->process->flags) & FORMAT_WEAK_LOCK) || !store->path || has_descriptor() ||
        !file_identity_equals(store->identity, sys_identify_path(store->path)))
        return;
    int fd = sys_open(store->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    if (SYS_CALL(flock, fd, LOCK_EX | LOCK_NB) == 0)
        keep_descriptor(fd);
    sys_close(fd);
}

void output_check_at_exit(struct store *store)
{
    if (!store->path || host.run_id || !file_identity_equals(output.root, sys_identify_path("/")))
        return;
    struct stat status = {0};
    long result = SYS_CALL(newfstatat, AT_FDCWD, store->path, &status, 0);
    bool is_replaced =
        result == 0 && store->identity.inode && status.st_ino != store->identity.inode;
    if ((result == -ENOENT || is_replaced) && !EXCHANGE(store->has_warned, true))
        log_warning("the profile was deleted or moved while the program ran", 0);
}
