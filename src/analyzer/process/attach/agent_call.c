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

/* The loader remembers a library by its path for ever. This odd spelling cannot collide with a
 * library that the program later loads from a descriptor with the same number. */
#define DESCRIPTOR_PATH "/proc/thread-self/fd/../fd/%d"

enum {
    PIDFD_OF_THREAD = O_EXCL, /* Since Linux 6.9. */
    /* The offset of the message in glibc's private record of a dlerror. */
    DLERROR_MESSAGE_OFFSET = 16,
};

_Static_assert(sizeof(struct attach_request) <= INJECTION_SCRATCH_BYTES,
               "a request is an argument");

struct agent_job {
    struct injection *injection;
    struct target *target;
    const struct agent_order *order;
    struct error *error;
};

#define CALL(job, name, ...)                                                                       \
    ((struct injected_call){(job)->target->functions[LIBC_##name].start, {__VA_ARGS__}})

/* Calls one of libc's thin wrappers, and returns the result of its system call. */
static int call_system(const struct agent_job *job, struct injected_call call)
{
    int result = injection_call(job->injection, call);
    return result < 0 ? result : (int)job->injection->last_syscall_result;
}

static bool put_string(const struct agent_job *job, const char *string)
{
    size_t bytes = strlen(string) + 1;
    return bytes <= INJECTION_SCRATCH_BYTES &&
           target_write(job->target, job->injection->scratch, string, bytes);
}

/* A thread that holds one of the loader's locks may be waiting for the stopped thread, and then
 * dlopen would deadlock. Each of these calls takes one of the locks and does nothing else. */
static int check_loader_is_free(const struct agent_job *job)
{
    uint64_t stop_at_once = job->target->functions[LIBC_ERRNO_LOCATION].start;
    int result = injection_try_call(job->injection, CALL(job, DLADDR, 0, job->injection->scratch));
    if (result == 0 && !job->target->agent_entry)
        result = injection_try_call(job->injection, CALL(job, DL_ITERATE_PHDR, stop_at_once));
    if (result == 0)
        return 0;
    return error_set(job->error, EAGAIN,
                     "cannot attach to %s: a thread of it stays inside the loader; try again",
                     job->target->title);
}

static bool open_library(const struct agent_job *job, const char *path)
{
    return put_string(job, path) &&
           injection_call(job->injection, CALL(job, DLOPEN, job->injection->scratch, RTLD_NOW)) ==
               0 &&
           target_refresh(job->target) && job->target->agent_entry;
}

static int explain_dlopen_failure(const struct agent_job *job)
{
    const struct target *target = job->target;
    uint64_t record = 0, message = 0;
    char text[160] = "";
    if (target->dlerror_offset &&
        target_read(target,
                    job->injection->tracee->position.thread_pointer + target->dlerror_offset,
                    &record, sizeof record) &&
        target_read(target, record + DLERROR_MESSAGE_OFFSET, &message, sizeof message))
        target_read(target, message, text, sizeof text - 1);
    if (strstr(text, "static TLS"))
        return error_set(
            job->error, ENOEXEC,
            "cannot attach to %s: its libraries have used up the room for thread-local data; start "
            "it with 'heaptally run', or with GLIBC_TUNABLES=glibc.rtld.optional_static_tls=4096",
            target->title);
    if (strstr(text, "cannot open shared object"))
        return error_set(job->error, ENOEXEC,
                         "cannot attach to %s: it cannot load the agent (%s); it needs /proc, or a "
                         "copy of %s under that path",
                         target->title, text, job->order->agent_path);
    return error_set(job->error, ENOEXEC, "cannot attach to %s: it cannot load the agent (%s); %s",
                     target->title, text[0] ? text : "no reason given",
                     strstr(text, "map")
                         ? "it needs free address space, and the right to map new code"
                         : "start it with 'heaptally run' instead");
}

static int copy_agent_to(const struct agent_job *job, int remote)
{
    int to = procfs_open(job->injection->tracee->tid, O_WRONLY, "fd/%d", remote);
    if (to < 0)
        return to;
    int from = open(job->order->agent_path, O_RDONLY | O_CLOEXEC);
    ssize_t sent = from < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(to, from, NULL, INT_MAX);
    int result = sent < 0 ? -errno : 0;
    close(to);
    if (from >= 0)
        close(from);
    return result;
}

static int load_through_memory(const struct agent_job *job)
{
    put_string(job, ATTACH_AGENT_NAME);
    int remote = call_system(job, CALL(job, MEMFD_CREATE, job->injection->scratch, MFD_CLOEXEC));
    int result = remote < 0 ? remote : copy_agent_to(job, remote);
    char path[64];
    snprintf(path, sizeof path, DESCRIPTOR_PATH, remote);
    if (result < 0)
        error_set_system(job->error, -result, "cannot hand the agent to %s", job->target->title);
    else if (!open_library(job, path))
        result = explain_dlopen_failure(job);
    if (remote >= 0)
        injection_call(job->injection, CALL(job, CLOSE, remote));
    return result;
}

/* In a process with another root, the same path may lead to another release of the agent. */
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

static int load_agent(const struct agent_job *job)
{
    const char *path = job->order->agent_path;
    char seen[PATH_MAX + 32];
    snprintf(seen, sizeof seen, "/proc/%d/root%s", job->injection->tracee->tid, path);
    if (is_same_build(path, seen) && open_library(job, path))
        return 0;
    return load_through_memory(job);
}

static int take_descriptor(const struct agent_job *job, int remote)
{
    long handle = syscall(SYS_pidfd_open, job->injection->tracee->tid, PIDFD_OF_THREAD);
    if (handle < 0)
        handle = syscall(SYS_pidfd_open, job->order->pid, 0);
    if (handle < 0)
        return -errno;
    int descriptor = (int)syscall(SYS_pidfd_getfd, handle, remote, 0);
    if (descriptor < 0)
        descriptor = -errno;
    close((int)handle);
    return descriptor;
}

/* If this fails after the sockets were made, the agent must still be called, to close them. */
static int send_files(const struct agent_job *job, int32_t sockets[2])
{
    int result = call_system(
        job, CALL(job, SOCKETPAIR, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, job->injection->scratch));
    if (result < 0)
        return result;
    target_read(job->target, job->injection->scratch, sockets, 2 * sizeof *sockets);
    int own = take_descriptor(job, sockets[0]);
    if (own < 0)
        return own;
    const size_t bytes = sizeof job->order->files;
    union {
        char space[CMSG_SPACE(sizeof job->order->files)];
        struct cmsghdr header;
    } control = {0};
    control.header = (struct cmsghdr){CMSG_LEN(bytes), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), job->order->files, bytes);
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
                                     .options = order->options,
                                     .harmful_calls = order->harmful_calls};
    request.options.size = sizeof request.options;
    request.options.output = NULL;
    return request;
}

static void submit(const struct agent_job *job, struct attach_request *request)
{
    uint64_t address = job->injection->scratch;
    request->outcome = ATTACH_UNANSWERED;
    if (target_write(job->target, address, request, sizeof *request) &&
        injection_call(job->injection,
                       (struct injected_call){job->target->agent_entry, {address}}) == 0)
        target_read(job->target, address, request, sizeof *request);
}

static int explain_outcome(const struct agent_job *job, const struct attach_request *request)
{
    const char *title = job->target->title;
    struct error *error = job->error;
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
        if (code == ENOSYS)
            return error_set(error, code,
                             "cannot hand the profile's file to %s: this kernel lacks pidfd_getfd "
                             "(Linux 5.6); attach as the process's user, inside its container",
                             title);
        return error_set_system(error, code, "cannot hand the profile's file to %s", title);
    case ATTACH_NOT_WRITABLE:
        return error_set_system(error, code, "cannot redirect the calls of %s", title);
    default:
        return error_set_system(error, code, "cannot start the tracker in %s", title);
    }
}

int agent_start(struct injection *injection, struct target *target, void *context,
                struct error *error)
{
    const struct agent_order *order = context;
    const struct agent_job job = {injection, target, order, error};
    int result = check_loader_is_free(&job);
    if (result == 0 && !target->agent_entry)
        result = load_agent(&job);
    if (result < 0)
        return result;

    struct attach_request request = new_request(order, ATTACH_START);
    for (size_t i = 0; i < ATTACH_FILE_COUNT; i++) {
        snprintf(request.files[i].path, sizeof request.files[i].path, "/proc/%d/fd/%d", getpid(),
                 order->files[i]);
        request.files[i].identity = files_identify(order->files[i]);
    }
    submit(&job, &request);
    /* The process is another user's, or does not see this one in its /proc. */
    if (request.outcome == ATTACH_NO_FILES) {
        request.error_code = -send_files(&job, request.sockets);
        submit(&job, &request);
    }
    return explain_outcome(&job, &request);
}

static uint64_t request_for_patching(const void *context, uint32_t action)
{
    const struct agent_job *job = context;
    struct attach_request request = new_request(job->order, action);
    submit(job, &request);
    return request.outcome == ATTACH_DONE ? request.patching : 0;
}

int agent_patch(struct injection *injection, struct target *target, void *context,
                struct error *error)
{
    const struct agent_job job = {injection, target, context, error};
    int result = check_loader_is_free(&job);
    return result < 0 ? result
                      : patching_apply(job.order->patching, injection, request_for_patching, &job);
}

int agent_clean_up(struct injection *injection, struct target *target, void *context,
                   struct error *error)
{
    const struct agent_job job = {injection, target, context, error};
    int result = check_loader_is_free(&job);
    if (result < 0)
        return result;
    struct attach_request request = new_request(job.order, ATTACH_CLEAN_UP);
    submit(&job, &request);
    /* The next attach has already taken the redirection over. */
    if (request.outcome == ATTACH_LEASED)
        return 0;
    result = patching_undo(job.order->patching, injection);
    if (result < 0)
        return error_set(error, -result,
                         "cannot restore the allocator's code in %s, because its threads could not "
                         "all be stopped",
                         target->title);
    return explain_outcome(&job, &request);
}
