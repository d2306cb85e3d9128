#include "runtime/tracker/output.h"

#include "runtime/os/log.h"
#include "runtime/tracker/host.h"
#include "runtime/tracker/run_link.h"
#include "shared/format/file_name.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* The size of the hole after the contents. A file that cannot be resized later needs a large one.
 */
#define LEAD_BYTES (64ULL << 20)
#define FIXED_LEAD_BYTES (4ULL << 30)

enum { MOST_NAMES = 10000, HIGH_DESCRIPTOR = 1000 };

static struct {
    bool wants_file;
    char directory[PATH_MAX]; /* Absolute, and ends in a slash. */
    char name[NAME_MAX + 1];  /* Empty for the default names. May hold %p. */
    int error_code;
    struct file_identity root;
    char path[PATH_MAX]; /* Of this process's file. */
    char other_path[PATH_MAX];
    int memfd;
    struct file_identity memfd_identity;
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

/* Renames a file. Fails if anything exists under the new name, even a symbolic link. */
static int move(const char *from, const struct text *to)
{
    if (to->overflowed)
        return -ENAMETOOLONG;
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
    struct {
        struct format_header header;
        struct format_chunk chunk;
        struct format_process process;
    } start = {0};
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

static int give_name(const char *temporary, const struct format_process *process, bool is_forked)
{
    if (deserves_main_name(process->pid, is_forked)) {
        struct text path = in_directory(output.path, output.name, process->pid);
        char program[LAUNCH_PROGRAM_BYTES] = "";
        int result = move(temporary, &path);
        if (result == -EEXIST && is_predecessor(path.data, process, program) &&
            move_to_side(path.data, output.other_path, program, process->pid) == 0)
            result = move(temporary, &path);
        if (result != -EEXIST)
            return result;
    }
    return move_to_side(temporary, output.path, host.program, process->pid);
}

/* Opens the store on the descriptor, and closes that. A negative `fd` is an error to pass on. */
static int open_on(const struct output_request *request, int fd, uint64_t lead_bytes)
{
    if (fd < 0)
        return fd;
    int result = store_open(request->store, request->memory, fd, lead_bytes);
    sys_close(fd);
    if (result == 0)
        request->describe(request->context);
    return result;
}

static int open_named(const struct output_request *request)
{
    static char buffer[PATH_MAX];
    if (output.error_code)
        return -output.error_code;
    /* After chroot, the path would lead into the host's own files. */
    if (!file_identity_equals(output.root, sys_identify_path("/")))
        return -ENOENT;
    struct text temporary = in_directory(buffer, ".heaptally-", request->pid);
    text_add_hex(&temporary, sys_random());
    int fd = sys_open(temporary.data, O_RDWR | O_CREAT | O_EXCL);
    if (fd < 0)
        return fd;
    int result = open_on(request, fd, LEAD_BYTES);
    if (result == 0) {
        result = give_name(temporary.data, request->store->process, request->is_forked);
        if (result < 0)
            store_discard(request->store);
    }
    if (result == 0)
        request->store->path = output.path;
    else
        SYS_CALL(unlinkat, AT_FDCWD, temporary.data, 0);
    return result;
}

/* The descriptor stays open so that --pid finds it, on a number that is out of the host's way. */
static int open_in_memory(const struct output_request *request)
{
    int fd = (int)SYS_CALL(memfd_create, FORMAT_MEMFD_NAME, MFD_CLOEXEC);
    if (fd < 0)
        return fd;
    uint64_t limit = sys_limit(RLIMIT_NOFILE);
    SYS_CALL(fchmod, fd, 0600);
    output.memfd = (int)SYS_CALL(fcntl, fd, F_DUPFD_CLOEXEC,
                                 limit > HIGH_DESCRIPTOR ? HIGH_DESCRIPTOR : limit - limit / 8 - 1);
    output.memfd_identity = sys_identify_fd(fd);
    int result = open_on(request, fd, FIXED_LEAD_BYTES);
    if (result < 0)
        output_leave_to_parent();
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
    if (file_result == 0 || (host.run_id && open_on(request, run_link_request_file(request->pid),
                                                    FIXED_LEAD_BYTES) == 0))
        return 0;
    int result = open_in_memory(request);
    /* `run` says itself what became of its profiles. */
    if (result == 0 && !host.run_id)
        warn_of_no_file(request->pid, -file_result);
    return result;
}

int output_open_given(const struct output_request *request, int fd)
{
    return open_on(request, (int)SYS_CALL(fcntl, fd, F_DUPFD_CLOEXEC), FIXED_LEAD_BYTES);
}

void output_leave_to_parent(void)
{
    if (output.memfd > 0 &&
        file_identity_equals(output.memfd_identity, sys_identify_fd(output.memfd)))
        sys_close(output.memfd);
    output.memfd = 0;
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
