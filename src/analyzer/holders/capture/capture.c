#include "analyzer/holders/capture/capture.h"

#include "analyzer/holders/capture/copy.h"
#include "analyzer/holders/capture/search.h"
#include "analyzer/holders/capture/stacks.h"
#include "analyzer/process/inspect/find.h"
#include "analyzer/process/procfs/headroom.h"
#include "analyzer/process/procfs/procfs.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/files.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define PATIENCE_NS 5000000000ULL

enum {
    SCAN_BYTES_PER_BLOCK = 100,
    SCAN_FIXED_BYTES = 16 << 20,
    /* Libraries keep a page or two from children, for the state of their random numbers. */
    TOLERATED_UNCOPIED_BYTES = 1 << 20,
    PAGE_TABLE_SHARE = 256,
    RETRY_US = 2000,
};

struct attempt {
    const struct capture_request *request;
    struct capture *capture;
    struct address_space space;
    struct uncopied_ranges uncopied;
    struct frozen_copy copy;
    struct process_memory *memory;
    struct error *error;
};

static bool read_live(void *target, uintptr_t address, uint64_t *words, size_t count)
{
    return target_read(target, address, words, count * sizeof *words);
}

static bool ends_in_zero_now(void *target, const struct scan_block *block)
{
    uint64_t word;
    return read_live(target, block->end - sizeof word, &word, 1) && !word;
}

static int read_address_space(struct attempt *attempt)
{
    const struct word_reader reader = {read_live, &attempt->capture->target};
    if (address_space_read(&reader, attempt->request->block_table, &attempt->space) &&
        attempt->space.make_copy)
        return 0;
    return error_set(
        attempt->error, ENOTSUP,
        "cannot scan %s: it has just ended or called exec, or runs an older version of "
        "heaptally",
        attempt->request->title);
}

static void leave_out_own(void *context, const struct mapping *mapping)
{
    struct uncopied_ranges *ranges = context;
    for (size_t i = 0; mapping->owner == MAPPING_OF_HEAPTALLY && i < ranges->count; i++)
        if (scan_range_holds(ranges->items[i].range, mapping->start))
            ranges->items[i].resident_bytes = 0;
}

/* Without the runtime's own memory, which the runtime does put into the copy. */
static uint64_t uncopied_bytes(struct attempt *attempt)
{
    const struct word_reader reader = {read_live, &attempt->capture->target};
    memory_find_uncopied(attempt->capture->target.tid, &attempt->uncopied);
    address_space_visit(&reader, &attempt->space, leave_out_own, &attempt->uncopied);
    uint64_t bytes = 0;
    for (size_t i = 0; i < attempt->uncopied.count; i++)
        bytes += attempt->uncopied.items[i].resident_bytes;
    return bytes;
}

/* While the copy lives, every page that the process writes to takes memory twice. The scan's own
 * memory counts as well, in case this command is in the same cgroup. */
static int plan(struct attempt *attempt)
{
    const struct capture_request *request = attempt->request;
    struct capture *capture = attempt->capture;
    const uint64_t scan_bytes = request->live_blocks * SCAN_BYTES_PER_BLOCK + SCAN_FIXED_BYTES;
    const uint64_t own_room = headroom_bytes("", getpid());
    if (scan_bytes > own_room)
        return error_set(attempt->error, ENOMEM,
                         "cannot scan %s: that takes about %llu MiB, and only %llu MiB are left "
                         "where this command runs; run it outside that cgroup, or raise the limit",
                         request->title, (unsigned long long)scan_bytes >> 20,
                         (unsigned long long)own_room >> 20);
    struct procfs_status status;
    int result = procfs_read_status(capture->target.tid, &status, attempt->error);
    uint64_t copy_bytes = status.resident_bytes + status.resident_bytes / PAGE_TABLE_SHARE;
    if (result == 0 && copy_bytes + scan_bytes > headroom_bytes("", request->pid))
        capture->why_not_copied = "a copy of it might not fit under its memory limit";
    else if (uncopied_bytes(attempt) > TOLERATED_UNCOPIED_BYTES)
        capture->why_not_copied = "it has memory that fork does not copy";
    else
        capture->why_not_copied = copy_prepare(&attempt->copy, &capture->target);
    return result;
}

static void free_areas(struct capture *capture)
{
    while (capture->areas.count)
        free(capture->areas.items[--capture->areas.count].path);
}

static int read_areas(struct capture *capture, struct error *error)
{
    struct procfs_maps maps;
    struct procfs_mapping mapping;
    int result = procfs_maps_open(&maps, capture->threads.items[0].tracee.tid, error);
    if (result < 0)
        return result;
    free_areas(capture);
    while (result == 0 && procfs_maps_next(&maps, &mapping)) {
        struct capture_area *area = ARRAY_PUSH(&capture->areas);
        if (area)
            *area = (struct capture_area){
                .range = {mapping.start, mapping.end},
                .permissions = {mapping.readable ? 'r' : '-', mapping.writable ? 'w' : '-',
                                mapping.executable ? 'x' : '-', mapping.shared ? 's' : 'p'},
                .path = strdup(mapping.path),
                .inode = mapping.inode};
        if (!area || !area->path)
            result = error_no_memory(error);
    }
    procfs_maps_close(&maps);
    return result;
}

static bool add_epoll_word(void *context, char *line)
{
    struct capture *capture = context;
    const char *data = procfs_value_after(line, "tfd:") ? strstr(line, "data:") : NULL;
    return !data ||
           ARRAY_APPEND(&capture->kernel_words, strtoull(data + strlen("data:"), NULL, 16));
}

/* A server often leaves its only pointer to a connection with the kernel. */
static void read_epoll_words(struct capture *capture)
{
    const pid_t tid = capture->target.tid;
    DIR *descriptors = procfs_open_listing(tid, "fd");
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        char link[32] = "", path[64 + NAME_MAX], line[256];
        if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link - 1) < 0 ||
            strcmp(link, "anon_inode:[eventpoll]") != 0)
            continue;
        snprintf(path, sizeof path, "/proc/%d/fdinfo/%s", tid, entry->d_name);
        files_read_lines(path, line, sizeof line, add_epoll_word, capture);
    }
    if (descriptors)
        closedir(descriptors);
}

static void close_memory(struct attempt *attempt)
{
    if (attempt->memory)
        memory_close(attempt->memory);
    free(attempt->memory);
    attempt->memory = NULL;
}

/* This is part of the pause, because afterwards the process may end at any moment. */
static int open_memory(struct attempt *attempt)
{
    const pid_t live_tid = attempt->capture->threads.items[0].tracee.tid;
    close_memory(attempt);
    if (!(attempt->memory = malloc(sizeof *attempt->memory)))
        return error_no_memory(attempt->error);
    return memory_open(attempt->memory, attempt->capture,
                       attempt->copy.pid ? attempt->copy.pid : live_tid, live_tid,
                       &attempt->uncopied, attempt->error);
}

static int read_memory(struct attempt *attempt)
{
    struct capture *capture = attempt->capture;
    const struct word_reader reader = {peer_memory_read, &attempt->memory->frozen.peer};
    read_epoll_words(capture);
    if (!stacks_describe(&capture->threads, &capture->target, &reader))
        return error_no_memory(attempt->error);
    int result =
        search_memory(capture, attempt->request, attempt->memory, &attempt->space, attempt->error);
    capture->blocks.ends_in_zero = ends_in_zero_now;
    capture->blocks.context = &capture->target;
    return result;
}

/* The modules' files are opened before the pause, while they can be compared with the memory. */
static int open_module(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr start,
                       void *unused)
{
    (void)context, (void)name, (void)start, (void)unused;
    dwfl_module_getelf(module, &(GElf_Addr){0});
    return DWARF_CB_OK;
}

static int changed_meanwhile(const struct attempt *attempt, int code)
{
    return error_set(attempt->error, code,
                     "cannot scan %s: a thread that is in the middle of a transfer cannot be "
                     "stopped, and it ran during the scan; try again",
                     attempt->request->title);
}

/* Stops the process for as long as it takes to copy it, or else to read it. */
static int pause_once(struct attempt *attempt)
{
    struct capture *capture = attempt->capture;
    const pid_t pid = attempt->request->pid;
    const uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    threads_free(&capture->threads);
    int result = threads_stop(&capture->threads, &capture->target, pid,
                              attempt->space.moving_flag_offset, attempt->error);
    if (result == 0)
        result = read_areas(capture, attempt->error);
    if (result == 0 && !capture->why_not_copied)
        capture->why_not_copied =
            copy_make(&attempt->copy, &attempt->space, pid, &capture->threads);
    if (result == 0)
        result = open_memory(attempt);
    if (result == 0 && !attempt->copy.pid)
        result = read_memory(attempt);
    if (result == 0 && !threads_stood_still(&capture->threads))
        result = changed_meanwhile(attempt, attempt->copy.pid ? EAGAIN : EBUSY);
    threads_release(&capture->threads);
    capture->pause_ns = MAX(capture->pause_ns, clock_ns(CLOCK_MONOTONIC) - start_ns);
    return result;
}

static int pause_and_read(struct attempt *attempt)
{
    const struct capture_request *request = attempt->request;
    const uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
    dwfl_getmodules(attempt->capture->target.modules, open_module, NULL, 0);
    int result;
    while ((result = pause_once(attempt)) == -EAGAIN && clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
        copy_end(&attempt->copy, &attempt->space, request->pid);
        usleep(RETRY_US);
    }
    request->resumed(request->context);
    if (result == 0 && attempt->copy.pid)
        result = read_memory(attempt);
    copy_end(&attempt->copy, &attempt->space, request->pid);
    return result;
}

int capture_take(const struct capture_request *request, struct capture *capture,
                 struct error *error)
{
    *capture = (struct capture){.target.memory = -1};
    struct attempt attempt = {.request = request, .capture = capture, .error = error};
    if (!processor)
        return error_set(error, ENOTSUP, "only processes on x86-64 can be scanned while they run");
    int result = target_open_modules(&capture->target, process_living_thread(request->pid),
                                     request->title, error);
    if (result == -EACCES || result == -EPERM)
        return error_set(error, EACCES,
                         "cannot scan %s: reading its memory takes the same right as a debugger; "
                         "use sudo, or in a container add the capability SYS_PTRACE",
                         request->title);
    if (result == 0 && (result = read_address_space(&attempt)) == 0 &&
        (result = plan(&attempt)) == 0)
        result = pause_and_read(&attempt);
    close_memory(&attempt);
    copy_free(&attempt.copy);
    free(attempt.uncopied.items);
    return result;
}

void capture_free(struct capture *capture)
{
    free(capture->blocks.items);
    graph_free(&capture->graph);
    free(capture->target_offsets.items);
    free(capture->first_word_ids);
    free(capture->first_words.items);
    free(capture->roots.items);
    free(capture->kernel_words.items);
    free_areas(capture);
    free(capture->areas.items);
    threads_free(&capture->threads);
    target_close(&capture->target);
}
