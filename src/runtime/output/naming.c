#include "runtime/output/naming.h"

#include "runtime/os/log.h"
#include "runtime/output/host.h"
#include "shared/format/file_name.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define DESCRIPTOR_PREFIX "/proc/self/fd/"
#define LEFT_TO_SUCCESSOR "before-exec" /* Stands for the program in a name. */

enum { MOST_NAMES = 10000 };

static struct {
    char temporary[PATH_MAX]; /* Leads to the file before it has its name. */
    char directory[PATH_MAX]; /* Absolute, and ends in a slash. */
    char name[NAME_MAX + 1];  /* Empty for the default names. May hold %p. */
    int error_code;
    struct file_identity root;
    char path[PATH_MAX]; /* Of this process's file. */
    char other_path[PATH_MAX];
    bool is_left_to_successor; /* The file is at other_path, and not at path. */
} naming;

/* A link under the name of a profile may have been planted, and is not followed. */
static bool is_directory(const char *path)
{
    int flags = path[file_name_stem_bytes(path)] ? AT_SYMLINK_NOFOLLOW : 0;
    struct stat status = {0};
    return SYS_CALL(newfstatat, AT_FDCWD, path, &status, flags) == 0 && S_ISDIR(status.st_mode);
}

void naming_choose(const char *chosen)
{
    naming.error_code = 0;
    naming.root = sys_identify_path("/");
    struct text directory = TEXT_IN(naming.directory);
    struct text name = TEXT_IN(naming.name);
    if (chosen[0] != '/') {
        long bytes = SYS_CALL(getcwd, naming.other_path, sizeof naming.other_path);
        naming.error_code = bytes < 0 ? (int)-bytes : 0;
        text_add(&directory, bytes < 0 ? "" : naming.other_path);
        text_add(&directory, "/");
    }
    const char *slash = strrchr(chosen, '/');
    const char *base = is_directory(chosen) ? strchr(chosen, '\0') : slash ? slash + 1 : chosen;
    text_add_bytes(&directory, chosen, (size_t)(base - chosen));
    if (directory.data[directory.length - 1] != '/')
        text_add(&directory, "/");
    text_add(&name, base);
    if (directory.overflowed || name.overflowed)
        naming.error_code = ENAMETOOLONG;
}

static struct text in_directory(char *buffer, const char *name, uint32_t pid)
{
    struct text path = text_in(buffer, PATH_MAX);
    text_add(&path, naming.directory);
    file_name_add_expanded(&path, name, pid);
    return path;
}

static struct text side_name(char *buffer, const char *program, uint32_t pid, unsigned counter)
{
    struct text path = in_directory(buffer, "", pid);
    file_name_add_side(&path, naming.name, program, pid, counter);
    return path;
}

static bool is_unnamed(const char *path)
{
    return strncmp(path, DESCRIPTOR_PREFIX, strlen(DESCRIPTOR_PREFIX)) == 0 &&
           !strchr(path + strlen(DESCRIPTOR_PREFIX), '/');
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
             sizeof start.header + start.chunk.chunk_bytes + sizeof start.chunk +
                 start.process.program);
    /* On overlayfs, a child that was forked just before the exec may still hold the lock. */
    bool is_in_use =
        start.process.state != FORMAT_STATE_REPLACED && SYS_CALL(flock, fd, LOCK_SH | LOCK_NB) < 0;
    sys_close(fd);
    return !is_in_use && !memcmp(start.header.magic, FORMAT_MAGIC, sizeof start.header.magic) &&
           !(start.header.flags & FORMAT_FINISHED) && start.process.pid == own->pid &&
           start.header.run_id == host.run_id && (own->process_identity || host.run_id) &&
           start.process.process_identity == own->process_identity && !strchr(program, '/');
}

static bool deserves_main_name(uint32_t pid, bool is_forked)
{
    if (!naming.name[0] || strstr(naming.name, FILE_NAME_PID_MARK))
        return naming.name[0];
    return !is_forked && (!host.run_id || pid == host.run_pid);
}

/* A file cannot be linked over another, so the profile has a child's name for a moment. */
static void replace_old_file(uint32_t pid)
{
    struct text path = in_directory(naming.other_path, naming.name, pid);
    struct stat old = {0};
    if (SYS_CALL(newfstatat, AT_FDCWD, path.data, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
        launch_file_stamp(&old) == host.run_old_stamp &&
        SYS_CALL(renameat, AT_FDCWD, naming.path, AT_FDCWD, path.data) == 0)
        memcpy(naming.path, path.data, path.length + 1);
}

static int give_name(const char *temporary, const struct format_process *process, bool is_forked)
{
    bool is_main = deserves_main_name(process->pid, is_forked);
    if (is_main) {
        struct text path = in_directory(naming.path, naming.name, process->pid);
        char program[LAUNCH_PROGRAM_BYTES] = "";
        int result = move(temporary, &path);
        if (result == -EEXIST && is_predecessor(path.data, process, program) &&
            move_to_side(path.data, naming.other_path, program, process->pid) == 0)
            result = move(temporary, &path);
        if (result != -EEXIST)
            return result;
    }
    int result = move_to_side(temporary, naming.path, host.program, process->pid);
    if (result == 0 && is_main && host.run_old_stamp)
        replace_old_file(process->pid);
    return result;
}

int naming_create_file(uint32_t pid)
{
    if (naming.error_code)
        return -naming.error_code;
    /* After chroot, the path would lead into the host's own files. */
    if (!file_identity_equals(naming.root, sys_identify_path("/")))
        return -ENOENT;
    int fd = sys_open(naming.directory, O_RDWR | O_TMPFILE);
    struct text path = text_in(naming.temporary, PATH_MAX);
    if (fd >= 0) {
        text_add(&path, DESCRIPTOR_PREFIX);
        text_add_decimal(&path, (uint64_t)fd);
        if (file_identity_equals(sys_identify_fd(fd), sys_identify_path(path.data)))
            return fd;
        sys_close(fd);
    }
    path = in_directory(naming.temporary, ".heaptally-", pid);
    text_add_hex(&path, sys_random());
    return sys_open(path.data, O_RDWR | O_CREAT | O_EXCL);
}

/* Mappings that were made before the file had a name show none. This one is never touched, and
 * shows the name to --pid, lsof and /proc/PID/maps. */
static void map_by_name(void)
{
    int fd = sys_open(naming.path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    long page = SYS_CALL(mmap, NULL, sys_page_bytes(), PROT_NONE, MAP_SHARED, fd, 0);
    if (page > 0)
        SYS_CALL(madvise, page, sys_page_bytes(), MADV_DONTFORK);
    sys_close(fd);
}

void naming_leave_to_successor(const struct store *store)
{
    if (!store->path || !file_identity_equals(store->identity, sys_identify_path(store->path)))
        return;
    struct text path = side_name(naming.other_path, LEFT_TO_SUCCESSOR, store->process->pid, 1);
    if (move(naming.path, &path) == 0)
        STORE(naming.is_left_to_successor, true);
}

void naming_take_back(void)
{
    if (EXCHANGE(naming.is_left_to_successor, false))
        move(naming.other_path, &(struct text){.data = naming.path});
}

static void delete_predecessor(const struct format_process *process)
{
    char program[LAUNCH_PROGRAM_BYTES] = "";
    struct text path = side_name(naming.other_path, LEFT_TO_SUCCESSOR, process->pid, 1);
    if (!path.overflowed && is_predecessor(path.data, process, program))
        SYS_CALL(unlinkat, AT_FDCWD, path.data, 0);
}

int naming_publish_file(struct store *store, bool is_forked)
{
    int result = give_name(naming.temporary, store->process, is_forked);
    if (result < 0)
        return result;
    store->path = naming.path;
    naming.is_left_to_successor = false;
    if (store->process->flags & FORMAT_DISCARDS_CHILDREN && !is_forked)
        delete_predecessor(store->process);
    if (is_unnamed(naming.temporary))
        map_by_name();
    return 0;
}

void naming_discard_file(void)
{
    if (!is_unnamed(naming.temporary))
        SYS_CALL(unlinkat, AT_FDCWD, naming.temporary, 0);
}

void naming_warn_of_no_file(uint32_t pid, int error_code)
{
    char buffer[384];
    struct text message = TEXT_IN(buffer);
    text_add(&message, "the profile of process ");
    text_add_decimal(&message, pid);
    text_add(&message, " is in memory only, for --pid: cannot create a file in ");
    text_add(&message, naming.directory);
    log_warning(message.data, error_code);
}

void naming_check_at_exit(struct store *store)
{
    if (!store->path || host.run_id || !file_identity_equals(naming.root, sys_identify_path("/")))
        return;
    struct stat status = {0};
    long result = SYS_CALL(newfstatat, AT_FDCWD, store->path, &status, 0);
    bool is_replaced =
        result == 0 && store->identity.inode && status.st_ino != store->identity.inode;
    if ((result == -ENOENT || is_replaced) && !EXCHANGE(store->has_warned, true))
        log_warning("the profile was deleted or moved while the program ran", 0);
}
