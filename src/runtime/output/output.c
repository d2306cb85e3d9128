#include "runtime/output/output.h"

#include "runtime/output/host.h"
#include "runtime/output/launches.h"
#include "runtime/output/naming.h"
#include "runtime/output/run_link.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>

/* The size of the hole after the contents. A file that cannot be resized later needs a large one.
 */
#define LEAD_BYTES (64ULL << 20)
#define FIXED_LEAD_BYTES (4ULL << 30)

enum { HIGH_DESCRIPTOR = 1000 };

static struct {
    bool wants_file;
    int kept_fd; /* 0: none. The host may have closed it, and reused its number. */
    struct file_identity kept_identity;
} output;

void output_choose(const char *chosen)
{
    output.wants_file = chosen != NULL;
    if (chosen)
        naming_choose(chosen);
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

static int open_named(const struct output_request *request)
{
    int fd = naming_create_file(request->pid);
    if (fd < 0)
        return fd;
    int result = open_store(request, fd, LEAD_BYTES);
    if (result == 0 && (result = naming_publish_file(request->store, request->is_forked)) < 0)
        store_discard(request->store);
    if (result < 0)
        naming_discard_file();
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

int output_open(const struct output_request *request)
{
    if (!output.wants_file)
        return open_in_memory(request);
    int file_result = open_named(request);
    if (file_result == 0 || (host.run_id && open_from_run(request) == 0))
        return 0;
    int result = open_in_memory(request);
    /* `run` gives the warning for its own command, and for the children that it hears of. */
    if (result == 0 && request->pid != host.run_pid && !launches_note_no_file())
        naming_warn_of_no_file(request->pid, -file_result);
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
