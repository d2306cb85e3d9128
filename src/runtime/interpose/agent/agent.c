/* The agent: the library that `heaptally attach` loads into a process. It redirects the process's
 * allocation calls to its own hooks. The folder may use interpose/common and all below it.
 *
 * The entry runs on one of the process's threads, which holds none of libc's locks and has its
 * signals blocked. The caller restores errno and dlerror. */
#include "runtime/interpose/agent/attachment.h"
#include "runtime/interpose/agent/hooks.h"
#include "runtime/interpose/agent/patching.h"
#include "runtime/interpose/agent/python.h"
#include "runtime/interpose/agent/redirect.h"
#include "runtime/interpose/common/libc_layout.h"
#include "runtime/interpose/common/python_hooks.h"
#include "runtime/loader/symbols.h"
#include "runtime/tracker/confinement.h"
#include "runtime/tracker/lifecycle.h"
#include "shared/format/attach.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

struct job {
    struct attach_request *request;
    int files[ATTACH_FILE_COUNT];
};

/* Not static: dlsym is declared never to call back, so the store before it would be dropped. */
THREAD_LOCAL struct job *current_job;

static void receive_files(struct job *job)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof job->files)];
    } control = {0};
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    const int32_t *sockets = job->request->sockets;
    if (SYS_CALL(recvmsg, sockets[1], &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) >= 0 &&
        control.header.cmsg_type == SCM_RIGHTS)
        memcpy(job->files, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    sys_close(sockets[0]);
    sys_close(sockets[1]);
}

/* In another namespace, a path may well lead to some other file. */
static void open_files(struct job *job)
{
    for (size_t i = 0; i < ATTACH_FILE_COUNT; i++) {
        const char *path = job->request->files[i].path;
        if (file_identity_equals(job->request->files[i].identity, sys_identify_path(path)))
            job->files[i] = sys_open(path, O_RDWR);
    }
}

static enum attach_outcome fail(const struct job *job, enum attach_outcome outcome, long result)
{
    job->request->error_code = (int32_t)-result;
    return outcome;
}

/* A lazy call that was being bound when the definitions changed may still store an original. The
 * references come last, to give it time. */
static enum attach_outcome redirect_and_track(const struct job *job)
{
    redirect_prepare();
    libc_layout_describe(symbols_find_first("malloc").module);
    int result = redirect_definitions();
    if (result < 0)
        return fail(job, ATTACH_NOT_WRITABLE, result);
    result =
        tracker_attach(&job->request->options, job->files[ATTACH_PROFILE], hooks_note_thread_exit);
    if (result < 0)
        return fail(job, ATTACH_FAILED, result);
    result = redirect_references();
    return result < 0 ? fail(job, ATTACH_NOT_WRITABLE, result) : ATTACH_DONE;
}

static enum attach_outcome start(const struct job *job)
{
    if (job->files[ATTACH_PROFILE] < 0 || job->files[ATTACH_LEASE] < 0)
        return ATTACH_NO_FILES;
    size_t page_bytes = sys_page_bytes();
    long lease = SYS_CALL(mmap, NULL, page_bytes, PROT_READ, MAP_SHARED, job->files[ATTACH_LEASE]);
    if (lease < 0)
        return fail(job, ATTACH_FAILED, lease);
    SYS_CALL(madvise, lease, page_bytes, MADV_DONTFORK);
    enum attach_outcome outcome = redirect_and_track(job);
    if (outcome == ATTACH_DONE) {
        python_attach();
        attachment_begin((const int *)lease, tracker_current()->options.mode);
    } else {
        redirect_undo();
        tracker_detach();
        SYS_CALL(munmap, lease, page_bytes);
    }
    return outcome;
}

static enum attach_outcome carry_out(const struct job *job)
{
    int result = attachment_prepare();
    if (result < 0)
        return fail(job, ATTACH_FAILED, result);
    if (job->request->action >= ATTACH_FIND_PATCHING)
        return patching_serve(job->request);
    enum attachment_phase phase = attachment_settle();
    if (phase == ATTACHMENT_ACTIVE)
        return ATTACH_LEASED;
    if (job->request->action == ATTACH_START)
        return phase == ATTACHMENT_IDLE ? start(job) : ATTACH_STILL_IN_USE;
    python_hooks_remove();
    result = redirect_undo();
    return result < 0 ? fail(job, ATTACH_NOT_WRITABLE, result) : ATTACH_DONE;
}

__attribute__((visibility("default"))) void heaptally_agent_serve(struct attach_request *request);

/* No function takes the loader's lock for its caller. But dlsym holds it while it runs the resolver
 * of an indirect function, so the work is done in one. */
static __attribute__((used)) __typeof__(heaptally_agent_serve) *resolve_with_loader_locked(void)
{
    if (current_job)
        current_job->request->outcome = carry_out(current_job);
    return heaptally_agent_serve;
}

__attribute__((visibility("default"), ifunc("resolve_with_loader_locked"))) void
heaptally_agent_locked(struct attach_request *request);

void heaptally_agent_serve(struct attach_request *request)
{
    if (request->version != ATTACH_VERSION || request->options.size != sizeof request->options) {
        request->outcome = ATTACH_OTHER_VERSION;
        return;
    }
    confinement_forbid(&request->harmful_calls);
    struct job job = {.request = request, .files = {-1, -1}};
    if (request->sockets[0] >= 0)
        receive_files(&job);
    else if (request->action == ATTACH_START)
        open_files(&job);
    current_job = &job;
    (void)dlsym(RTLD_DEFAULT, "heaptally_agent_locked");
    current_job = NULL;
    for (size_t i = 0; i < ATTACH_FILE_COUNT; i++) {
        if (job.files[i] >= 0)
            sys_close(job.files[i]);
    }
    if (request->outcome == ATTACH_DONE)
        hooks_install_handlers();
}
