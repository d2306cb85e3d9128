#include "analyzer/process/attach/attachment.h"

#include "analyzer/process/attach/agent_call.h"
#include "analyzer/process/attach/thread_search.h"
#include "analyzer/process/inspect/find.h"
#include "analyzer/process/launch/preload.h"
#include "analyzer/process/procfs/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <sys/wait.h>
#include <unistd.h>

#define START_PATIENCE_NS 10000000000ULL
#define END_PATIENCE_NS 5000000000ULL

enum { INTERRUPT_POLL_MS = 100, SURVEY_MS = 500, END_POLL_MS = 2 };

/* The tracer sends one answer after starting the agent, and one after cleaning up. The command
 * tells the tracer to stop by shutting down its own side of the channel. */
struct answer {
    int result;
    struct error error;
};

/* The tracer may outlive the command, and must not hold files or locks that the next attach needs.
 */
static void close_other_descriptors(const int *kept, size_t count)
{
    DIR *listing = procfs_open_listing(getpid(), "fd");
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        bool is_kept = descriptor <= STDERR_FILENO || descriptor == dirfd(listing);
        for (size_t i = 0; i < count; i++)
            is_kept |= descriptor == kept[i];
        if (!is_kept)
            close(descriptor);
    }
    closedir(listing);
}

static void become_tracer(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
}

/* A module that cannot be patched now is tried again at the next look. */
static void patch_new_modules(struct thread_request request, struct patching *patching)
{
    struct error ignored;
    request.needs_agent = true;
    request.job = agent_patch;
    if (patching_survey(patching))
        thread_search_run(&request, &ignored);
}

static void run_tracer(const struct attachment *attachment, struct agent_order *order, int channel)
{
    struct answer answer = {0};
    struct patching patching = {attachment->pid, attachment->planner,
                                .is_declined = attachment->declines_patches};
    order->patching = &patching;
    patching_survey(&patching);
    struct thread_request request = {.pid = attachment->pid,
                                     .title = attachment->title,
                                     .ignores_seccomp = attachment->ignores_seccomp,
                                     .harmful_calls = &order->harmful_calls,
                                     .malloc_code = &patching.malloc_code,
                                     .cancel = channel,
                                     .patience_ns = START_PATIENCE_NS,
                                     .job = agent_start,
                                     .context = order};
    answer.result = thread_search_run(&request, &answer.error);
    close(order->files[ATTACH_PROFILE]);
    if (answer.result == 0)
        patch_new_modules(request, &patching);
    send(channel, &answer, sizeof answer, MSG_NOSIGNAL);
    if (answer.result < 0)
        return;

    while (poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, SURVEY_MS) <= 0)
        patch_new_modules(request, &patching);
    request.needs_agent = true;
    request.cancel = -1;
    request.patience_ns = END_PATIENCE_NS;
    request.job = agent_clean_up;
    if (!attachment_has_process_ended(attachment, 0))
        answer.result = thread_search_run(&request, &answer.error);
    send(channel, &answer, sizeof answer, MSG_NOSIGNAL);
}

static int start_tracer(struct attachment *attachment, struct agent_order *order)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    attachment->channel = ends[0];
    attachment->tracer = fork();
    if (attachment->tracer == 0) {
        const int kept[] = {ends[1], attachment->process, order->files[ATTACH_PROFILE],
                            order->files[ATTACH_LEASE]};
        close(ends[0]);
        become_tracer();
        close_other_descriptors(kept, sizeof kept / sizeof *kept);
        run_tracer(attachment, order, ends[1]);
        _exit(0);
    }
    int result = attachment->tracer < 0 ? -errno : 0;
    close(ends[1]);
    return result;
}

static int await_answer(const struct attachment *attachment, struct error *error)
{
    struct pollfd channel = {.fd = attachment->channel, .events = POLLIN};
    while (poll(&channel, 1, INTERRUPT_POLL_MS) <= 0) {
        if (attachment->is_interrupted())
            shutdown(attachment->channel, SHUT_WR);
    }
    struct answer answer;
    if (recv(attachment->channel, &answer, sizeof answer, 0) != sizeof answer)
        return error_set(error, ECHILD, "the helper that traces %s was killed", attachment->title);
    *error = answer.error;
    return answer.result;
}

/* Returns the descriptor of the lease's file. */
static int take_lease(struct attachment *attachment)
{
    int file = memfd_create("heaptally-lease", MFD_CLOEXEC);
    if (file < 0)
        return -errno;
    void *lease = MAP_FAILED;
    if (ftruncate(file, sizeof(pthread_mutex_t)) == 0)
        lease = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (lease == MAP_FAILED) {
        int code = errno;
        close(file);
        return -code;
    }
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(lease, &attributes);
    pthread_mutexattr_destroy(&attributes);
    pthread_mutex_lock(lease);
    attachment->lease = lease;
    return file;
}

static void end_lease(struct attachment *attachment)
{
    if (!attachment->lease)
        return;
    pthread_mutex_unlock(attachment->lease);
    munmap(attachment->lease, sizeof(pthread_mutex_t));
    attachment->lease = NULL;
}

static int set_up(struct attachment *attachment, const char *agent_path, int profile)
{
    attachment->process = procfs_open(attachment->pid, O_RDONLY | O_DIRECTORY, ".");
    int lease = attachment->process < 0 ? attachment->process : take_lease(attachment);
    if (lease < 0)
        return lease;
    struct agent_order order = {attachment->pid, agent_path, attachment->options,
                                .files = {[ATTACH_PROFILE] = profile, [ATTACH_LEASE] = lease}};
    int result = start_tracer(attachment, &order);
    close(lease);
    return result;
}

/* A dying process loses its memory first, which can make any step of attaching fail. */
static bool is_ending(const struct attachment *attachment)
{
    struct procfs_status status;
    struct error ignored;
    int result = procfs_read_status(process_living_thread(attachment->pid), &status, &ignored);
    return result == -ESRCH || (result == 0 && !status.resident_bytes);
}

int attachment_begin(struct attachment *attachment, int profile, struct error *error)
{
    if (!processor)
        return error_set(error, ENOTSUP,
                         "attach works on x86-64 only; start the program with 'heaptally run'");
    char agent_path[PATH_MAX];
    int result = preload_find_library(ATTACH_AGENT_NAME, agent_path, error);
    if (result < 0)
        return result;
    attachment->channel = -1;
    result = set_up(attachment, agent_path, profile);
    if (result < 0)
        error_set_system(error, -result, "cannot attach to %s", attachment->title);
    else
        result = await_answer(attachment, error);
    if (result < 0 && is_ending(attachment))
        result = error_set(error, ESRCH, "cannot attach to %s: it has ended", attachment->title);
    if (result < 0)
        attachment_close(attachment);
    return result;
}

int attachment_end(struct attachment *attachment, struct error *error)
{
    end_lease(attachment);
    shutdown(attachment->channel, SHUT_WR);
    return await_answer(attachment, error);
}

void attachment_close(struct attachment *attachment)
{
    end_lease(attachment);
    if (attachment->channel >= 0)
        close(attachment->channel);
    if (attachment->tracer > 0)
        waitpid(attachment->tracer, NULL, 0);
    if (attachment->process >= 0)
        close(attachment->process);
}

bool attachment_has_process_ended(const struct attachment *attachment, int timeout_ms)
{
    for (int waited_ms = 0;; waited_ms += END_POLL_MS) {
        struct procfs_status status;
        struct error ignored;
        if (procfs_read_status(attachment->pid, &status, &ignored) == -ESRCH ||
            faccessat(attachment->process, "stat", F_OK, 0) != 0)
            return true;
        if (waited_ms >= timeout_ms)
            return false;
        poll(NULL, 0, END_POLL_MS);
    }
}
