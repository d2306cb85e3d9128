#include "analyzer/holders/capture/threads.h"

#include "analyzer/process/attach/safe_point.h"
#include "analyzer/process/procfs/procfs.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/files.h"
#include "analyzer/util/map.h"
#include "analyzer/util/strings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STOP_PATIENCE_NS 5000000000ULL

/* A thread that is in realloc runs on alone, for a little longer each time. */
enum { MOST_NUDGES = 24, NUDGE_STEP_US = 10 };

struct stopper {
    struct capture_threads *threads;
    const struct target *target;
    uint64_t moving_offset, deadline_ns;
    struct error *error;
};

static int refuse(const struct stopper *stopper, int code, const char *reason)
{
    return error_set(stopper->error, code, "cannot scan %s: %s", stopper->target->title, reason);
}

static bool is_moving_block(const struct stopper *stopper, const struct capture_thread *thread)
{
    uint64_t address = thread->tracee.position.thread_pointer + stopper->moving_offset;
    bool is_moving = false;
    return target_read(stopper->target, address, &is_moving, sizeof is_moving) && is_moving;
}

/* The line ends in the stack pointer and the program counter. */
static bool watch(struct capture_thread *thread, const struct procfs_status *status)
{
    char path[32], line[256];
    snprintf(path, sizeof path, "/proc/%d/syscall", thread->tracee.tid);
    files_read_start(path, line, sizeof line);
    struct position *position = &thread->tracee.position;
    for (char *cursor = line; (cursor = strchr(cursor, ' '));) {
        position->sp = position->pc;
        position->pc = strtoull(cursor + 1, &cursor, 16);
    }
    thread->switch_count = status->switch_count;
    return thread->is_watched = position->sp != 0;
}

/* A waiting thread keeps nothing of the program's there. */
static bool read_vectors(struct capture_thread *thread)
{
    size_t bytes = PROCESSOR_VECTOR_BYTES;
    if (position_is_waiting(&thread->tracee.position))
        return true;
    if (!ARRAY_RESERVE(&thread->vector_words, bytes / sizeof(uint64_t)))
        return false;
    if (tracee_get_set(&thread->tracee, processor->vector_register_set, thread->vector_words.items,
                       &bytes) == 0)
        thread->vector_words.count = bytes / sizeof(uint64_t);
    return true;
}

static int explain(const struct stopper *stopper, int result, const struct procfs_status *status)
{
    if (result == -EBUSY)
        return refuse(stopper, EBUSY, "it is suspended; let it go on first, with 'kill -CONT'");
    if (result == -ETIMEDOUT)
        return refuse(stopper, ETIMEDOUT, "a thread of it is stuck in the kernel");
    if (status->tracer)
        return refuse(stopper, EAGAIN, "a debugger, a tracer or another scan is attached to it");
    return refuse(stopper, EPERM,
                  "ptrace was denied; use sudo, or in a container add the capability SYS_PTRACE");
}

/* Returns -ESRCH for a thread that has ended, or that never runs the program's code. */
static int stop_one(const struct stopper *stopper, struct capture_thread *thread)
{
    const pid_t tid = thread->tracee.tid;
    struct procfs_status status;
    struct error ignored;
    if (procfs_read_status(tid, &status, &ignored) < 0 || status.state == 'Z')
        return -ESRCH;
    thread->own_tid = (uint32_t)status.own_pid;
    snprintf(thread->name, sizeof thread->name, "%.15s", status.name);
    if (status.state == 'S' && safe_point_is_in_transfer(tid) && watch(thread, &status))
        return 0;
    for (unsigned nudges = 0; nudges < MOST_NUDGES; nudges++) {
        int result = tracee_seize(&thread->tracee, tid, stopper->deadline_ns);
        if (result == -EPERM && (procfs_read_status(tid, &status, &ignored) < 0 ||
                                 strchr("ZX", status.state) || starts_with(status.name, "iou-")))
            return -ESRCH;
        if (result < 0)
            return result == -ESRCH ? result : explain(stopper, result, &status);
        if (!is_moving_block(stopper, thread)) {
            thread->is_stopped = true;
            return read_vectors(thread) ? 0 : error_no_memory(stopper->error);
        }
        tracee_release(&thread->tracee);
        usleep(nudges * NUDGE_STEP_US);
    }
    return refuse(stopper, EAGAIN, "one of its threads was always in the middle of realloc");
}

/* Only a running thread can make another, so the list is whole once a round finds nothing new. */
int threads_stop(struct capture_threads *threads, const struct target *target, pid_t pid,
                 uint64_t moving_offset, struct error *error)
{
    const struct stopper stopper = {threads, target, moving_offset,
                                    clock_ns(CLOCK_MONOTONIC) + STOP_PATIENCE_NS, error};
    struct procfs_threads tids = {0};
    struct map seen = {0};
    int result = 0;
    for (size_t seen_before = SIZE_MAX; result == 0 && seen.count != seen_before;) {
        seen_before = seen.count;
        result = procfs_read_threads(pid, &tids, error);
        for (size_t i = 0; result == 0 && i < tids.count; i++) {
            if (map_get(&seen, (uint64_t)tids.items[i], 0))
                continue;
            struct capture_thread *thread = ARRAY_PUSH(threads);
            if (!thread || !map_put(&seen, (uint64_t)tids.items[i], 0, true)) {
                result = error_no_memory(error);
                break;
            }
            thread->tracee.tid = tids.items[i];
            if ((result = stop_one(&stopper, thread)) == -ESRCH) {
                threads->count--;
                result = 0;
            }
        }
    }
    map_free(&seen);
    free(tids.items);
    return result == 0 && !threads->count ? refuse(&stopper, ESRCH, "it has ended") : result;
}

bool threads_stood_still(const struct capture_threads *threads)
{
    for (size_t i = 0; i < threads->count; i++) {
        const struct capture_thread *thread = &threads->items[i];
        struct procfs_status status;
        struct error ignored;
        if (thread->is_watched &&
            (procfs_read_status(thread->tracee.tid, &status, &ignored) < 0 || status.state != 'S' ||
             status.switch_count != thread->switch_count))
            return false;
    }
    return true;
}

void threads_release(struct capture_threads *threads)
{
    /* The first thread comes last: if the process was killed, it cannot be collected before. */
    for (size_t i = threads->count; i-- > 0;) {
        if (threads->items[i].is_stopped)
            tracee_release(&threads->items[i].tracee);
        threads->items[i].is_stopped = false;
    }
}

void threads_free(struct capture_threads *threads)
{
    for (size_t i = 0; i < threads->count; i++) {
        free(threads->items[i].vector_words.items);
        free(threads->items[i].frames.items);
        free(threads->items[i].storage.items);
    }
    free(threads->items);
    *threads = (struct capture_threads){0};
}

uint64_t threads_live_start(const struct capture_thread *thread)
{
    const struct position *position = &thread->tracee.position;
    bool is_waiting = thread->is_watched || position_is_waiting(position);
    return position->sp - (is_waiting ? 0 : processor->red_zone_bytes);
}
