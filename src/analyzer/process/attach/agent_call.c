#include "analyzer/process/attach/agent_call.h"

#include "analyzer/process/procfs/procfs.h"
#include "analyzer/symbols/files/elf_file.h"
#include "analyzer/util/files.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The loader remembers a library by this name for ever, so it is spelt as no program would spell
 * that of a descriptor of its own. */
#define DESCRIPTOR_PATH "/proc/thread-self/fd/../fd/%d"

enum {
    PIDFD_OF_THREAD = O_EXCL, /* Since Linux 6.9. */
    /* Of the message in glibc's private record of a dlerror. */
    DLERROR_MESSAGE_OFFSET = 16,
};

_Static_assert(sizeof(struct attach_request) <= LOAN_SCRATCH_BYTES, "a request is an argument");

struct visit {
    struct loan *loan;
    struct target *target;
    const struct agent_order *order;
    struct error *error;
};

#define CALL(visit, name, ...)                                                                     \
    ((struct call){(visit)->target->functions[LIBC_##name].start, {__VA_ARGS__}})

/* For libc's thin wrappers. Returns what their system call did. */
static int call_system(const struct visit *visit, struct call call)
{
    int result = loan_call(visit->loan, call);
    return result < 0 ? result : (int)visit->loan->last_syscall_result;
}

static bool put_string(const struct visit *visit, const char *string)
{
    size_t bytes = strlen(string) + 1;
    return bytes <= LOAN_SCRATCH_BYTES &&
           target_write(visit->target, visit->loan->scratch, string, bytes);
}

/* Whoever holds a lock of the loader may be waiting for the very thread that is borrowed. Each of
 * these calls takes one of the locks and does no more. */
static int check_loader_is_free(const struct visit *visit)
{
    uint64_t stop_at_once = visit->target->functions[LIBC_ERRNO_LOCATION].start;
    int result = loan_try_call(visit->loan, CALL(visit, DLADDR, 0, visit->loan->scratch));
    if (result == 0 && !visit->target->agent_entry)
        result = loan_try_call(visit->loan, CALL(visit, DL_ITERATE_PHDR, stop_at_once));
    if (result == 0)
        return 0;
    return error_set(visit->error, EAGAIN,
                     "cannot attach to %s: a thread of it stays inside the loader; try again",
                     visit->target->title);
}

static bool open_library(const struct visit *visit, const char *path)
{
    return put_string(visit, path) &&
           loan_call(visit->loan, CALL(visit, DLOPEN, visit->loan->scratch, RTLD_NOW)) == 0 &&
           target_refresh(visit->target) && visit->target->agent_entry;
}

static int explain_dlopen_failure(const struct visit *visit)
{
    const struct target *target = visit->target;
    uint64_t record = 0, message = 0;
    char text[160] = "";
    if (target->dlerror_offset &&
        target_read(target, visit->loan->tracee->position.thread_pointer + target->dlerror_offset,
                    &record, sizeof record) &&
        target_read(target, record + DLERROR_MESSAGE_OFFSET, &message, sizeof message))
        target_read(target, message, text, sizeof text - 1);
    return error_set(
        visit->error, ENOEXEC,
        "cannot attach to %s: it cannot load the agent (%s); it needs /proc, or a copy "
        "of %s under that path, and the right to map new code",
        target->title, text[0] ? text : "no reason given", visit->order->agent_path);
}

static int copy_agent_to(const struct visit *visit, int remote)
{
    int to = procfs_open(visit->loan->tracee->tid, O_WRONLY, "fd/%d", remote);
    if (to < 0)
        return to;
    int from = open(visit->order->agent_path, O_RDONLY | O_CLOEXEC);
    ssize_t sent = from < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(to, from, NULL, INT_MAX);
    int result = sent < 0 ? -errno : 0;
    close(to);
    if (from >= 0)
        close(from);
    return result;
}

static int load_through_memory(const struct visit *visit)
{
    put_string(visit, ATTACH_AGENT_NAME);
    int remote = call_system(visit, CALL(visit, MEMFD_CREATE, visit->loan->scratch, MFD_CLOEXEC));
    int result = remote < 0 ? remote : copy_agent_to(visit, remote);
    char path[64];
    snprintf(path, sizeof path, DESCRIPTOR_PATH, remote);
    if (result < 0)
        error_set_system(visit->error, -result, "cannot hand the agent to %s",
                         visit->target->title);
    else if (!open_library(visit, path))
        result = explain_dlopen_failure(visit);
    if (remote >= 0)
        loan_call(visit->loan, CALL(visit, CLOSE, remote));
    return result;
}

/* In another root, the same path may lead to another release. */
static bool is_same_build(const char *path, const char *other_path)
{
    struct elf_file own = {0}, other = {0};
    bool is_same = files_are_same(path, other_path) ||
                   (elf_file_open(&own, path) == 0 && elf_file_open(&other, other_path) == 0 &&
                    build_id_equals(own.build_id, other.build_id));
    elf_file_close(&own);
    elf_file_close(&other);
    return is_same;
}

static int load_agent(const struct visit *visit)
{
    const char *path = visit->order->agent_path;
    char seen[PATH_MAX + 32];
    snprintf(seen, sizeof seen, "/proc/%d/root%s", visit->loan->tracee->tid, path);
    if (is_same_build(path, seen) && open_library(visit, path))
        return 0;
    return load_through_memory(visit);
}

static int take_descriptor(const struct visit *visit, int remote)
{
    long handle = syscall(SYS_pidfd_open, visit->loan->tracee->tid, PIDFD_OF_THREAD);
    if (handle < 0)
        handle = syscall(SYS_pidfd_open, visit->order->pid, 0);
    if (handle < 0)
        return -errno;
    int descriptor = (int)syscall(SYS_pidfd_getfd, handle, remote, 0);
    if (descriptor < 0)
        descriptor = -errno;
    close((int)handle);
    return descriptor;
}

/* If this fails after the sockets were made, the agent must still be called, to close them. */
static int send_files(const struct visit *visit, int32_t sockets[2])
{
    int result = call_system(visit, CALL(visit, SOCKETPAIR, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0,
                                         visit->loan->scratch));
    if (result < 0)
        return result;
    target_read(visit->target, visit->loan->scratch, sockets, 2 * sizeof *sockets);
    int own = take_descriptor(visit, sockets[0]);
    if (own < 0)
        return own;
    const size_t bytes = sizeof visit->order->files;
    union {
        char space[CMSG_SPACE(sizeof visit->order->files)];
        struct cmsghdr header;
    } control = {0};
    control.header = (struct cmsghdr){CMSG_LEN(bytes), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), visit->order->files, bytes);
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    result = sendmsg(own, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
    close(own);
    return result;
}

static struct attach_request new_request(const struct agent_order *order, enum attach_action action)
{
    struct attach_request request = {.version = ATTACH_VERSION,
                                     .action = action,
                                     .sockets = {-1, -1},
                                     .options = order->options};
    request.options.size = sizeof request.options;
    request.options.output = NULL;
    return request;
}

static void submit(const struct visit *visit, struct attach_request *request)
{
    uint64_t address = visit->loan->scratch;
    request->outcome = ATTACH_UNANSWERED;
    if (target_write(visit->target, address, request, sizeof *request) &&
        loan_call(visit->loan, (struct call){visit->target->agent_entry, {address}}) == 0)
        target_read(visit->target, address, request, sizeof *request);
}

static int explain_outcome(const struct visit *visit, const struct attach_request *request)
{
    const char *title = visit->target->title;
    struct error *error = visit->error;
    int code = request->error_code > 0 ? request->error_code : EIO;
    switch (request->outcome) {
    case ATTACH_DONE:
        return 0;
    case ATTACH_LEASED:
        return error_set(error, EALREADY, "%s is already tracked", title);
    case ATTACH_OTHER_VERSION:
        return error_set(error, EPROTO,
                         "cannot attach to %s: another release of heaptally has been attached to "
                         "it; use that one",
                         title);
    case ATTACH_STILL_IN_USE:
        return error_set(error, EAGAIN,
                         "cannot attach to %s: a thread of it has not left the last attach's "
                         "tracker; try again",
                         title);
    case ATTACH_NO_FILES:
        return error_set_system(error, code, "cannot hand the profile's file to %s", title);
    case ATTACH_NOT_WRITABLE:
        return error_set_system(error, code, "cannot redirect the calls of %s", title);
    default:
        return error_set_system(error, code, "cannot start the tracker in %s", title);
    }
}

int agent_start(struct loan *loan, struct target *target, void *context, struct error *error)
{
    const struct agent_order *order = context;
    const struct visit visit = {loan, target, order, error};
    int result = check_loader_is_free(&visit);
    if (result == 0 && !target->agent_entry)
        result = load_agent(&visit);
    if (result < 0)
        return result;

    struct attach_request request = new_request(order, ATTACH_START);
    for (size_t i = 0; i < ATTACH_FILE_COUNT; i++) {
        snprintf(request.files[i].path, sizeof request.files[i].path, "/proc/%d/fd/%d", getpid(),
                 order->files[i]);
        request.files[i].identity = files_identify(order->files[i]);
    }
    submit(&visit, &request);
    /* The process is another user's, or does not see this one in its /proc. */
    if (request.outcome == ATTACH_NO_FILES) {
        request.error_code = -send_files(&visit, request.sockets);
        submit(&visit, &request);
    }
    return explain_outcome(&visit, &request);
}

int agent_clean_up(struct loan *loan, struct target *target, void *context, struct error *error)
{
    const struct visit visit = {loan, target, context, error};
    int result = check_loader_is_free(&visit);
    if (result < 0)
        return result;
    struct attach_request request = new_request(visit.order, ATTACH_CLEAN_UP);
    submit(&visit, &request);
    /* The next attach has already taken the redirection over. */
    return request.outcome == ATTACH_LEASED ? 0 : explain_outcome(&visit, &request);
}
