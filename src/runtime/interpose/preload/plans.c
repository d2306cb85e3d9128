#include "runtime/interpose/preload/plans.h"

#include "runtime/interpose/patch/sites.h"
#include "runtime/os/log.h"
#include "runtime/os/maps.h"
#include "runtime/os/memory.h"
#include "runtime/os/sys.h"
#include "runtime/output/host.h"
#include "runtime/output/launches.h"
#include "runtime/output/run_link.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum { LARGEST_FILE_BYTES = 16 << 20 };

/* The file is read at the start, because the host may later be unable to reach it. */
static const char *stored_start, *stored_end;
static bool may_ask_run;

/* Returns the size of the plan that starts the bytes, or 0 if they do not start with one. */
static size_t bytes_of_plan(const void *bytes, size_t count)
{
    const struct patch_plan *plan = bytes;
    bool is_valid = count >= patch_plan_bytes(0) &&
                    memcmp(plan->magic, PATCH_PLAN_MAGIC, sizeof plan->magic) == 0 &&
                    plan->count <= PATCH_MOST_PATCHES && count >= patch_plan_bytes(plan->count);
    return is_valid ? patch_plan_bytes(plan->count) : 0;
}

static void read_file(const char *path)
{
    static struct memory memory;
    char *buffer = memory_map(&memory, LARGEST_FILE_BYTES, MEMORY_COPIED_ON_FORK);
    long count = buffer ? sys_read_file(path, buffer, LARGEST_FILE_BYTES) : -ENOMEM;
    long checked = 0;
    for (size_t bytes;
         checked < count && (bytes = bytes_of_plan(buffer + checked, (size_t)(count - checked)));)
        checked += (long)bytes;
    if (count < 0)
        log_warning("cannot read the file that HEAPTALLY_PLAN names", (int)-count);
    else if (!count || checked != count)
        log_warning(
            "HEAPTALLY_PLAN names a file that this release's 'heaptally plan' did not write", 0);
    stored_start = buffer;
    stored_end = checked == count ? buffer + checked : buffer;
}

bool plans_open(void)
{
    const char *path = host_variable("HEAPTALLY_PLAN");
    if (path && *path)
        read_file(path);
    may_ask_run = host.run_id != 0;
    return may_ask_run || stored_start != stored_end;
}

static const struct patch_plan *find_stored(const struct loaded_object *object)
{
    for (const char *at = stored_start; at != stored_end;) {
        const struct patch_plan *plan = (const void *)at;
        if (plan->module_key == sites_module_key(object))
            return plan;
        at += patch_plan_bytes(plan->count);
    }
    return NULL;
}

/* If the loader was started as a command, it is the process's executable. */
static int open_module(const struct loaded_object *object)
{
    const char *name = object->link_map->l_name;
    if (object->link_map != loader_get()->program)
        return sys_open(name, O_RDONLY);
    static char path[PATH_MAX];
    if (host.executable[0])
        return sys_open("/proc/self/exe", O_RDONLY);
    return maps_path_at(object->start, path, sizeof path) ? sys_open(path, O_RDONLY) : -ENOENT;
}

static const struct patch_plan *ask_run(int fd)
{
    static struct patch_plan received;
    struct stat status = {0};
    SYS_CALL(newfstatat, fd, "", &status, AT_EMPTY_PATH);
    uint64_t stamp = launch_file_stamp(&status);
    if (launches_is_plain_file(stamp))
        return NULL;
    long count = run_link_request_plan(fd, &received, sizeof received);
    /* A `run` that has ended or is stopped must not hold up each further library. */
    may_ask_run = count >= 0;
    if (count <= 0 || !bytes_of_plan(&received, (size_t)count))
        return NULL;
    if (received.outcome == FORMAT_PATCH_NONE)
        launches_note_plain_file(stamp);
    return &received;
}

const struct patch_plan *plans_find(const struct loaded_object *object)
{
    const struct patch_plan *plan = find_stored(object);
    int fd = !plan && may_ask_run ? open_module(object) : -1;
    if (fd >= 0) {
        plan = ask_run(fd);
        sys_close(fd);
    }
    return plan;
}
