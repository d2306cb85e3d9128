/* Attaches the tracker to a running process, and detaches it again. This folder stops one thread
 * with ptrace, and makes that thread load and call the agent. It may use analyzer/process/launch
 * and what lies below that.
 *
 * A child process, the *tracer*, does all the work with ptrace. The tracer has no terminal and
 * blocks all signals, so it completes each step that it has begun, and it still detaches if its
 * parent is killed. If both are killed, the thread restores itself (see injection.h) and recording
 * stops (see shared/format/attach.h).
 */
#pragma once

#include "analyzer/patch/planner.h"
#include "analyzer/util/error.h"
#include "heaptally.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

struct attachment {
    /* The caller sets these. */
    pid_t pid;
    const char *title; /* For messages: "process 4242 (app)". */
    heaptally_options options;
    bool ignores_seccomp, declines_patches;
    struct planner *planner;
    bool (*is_interrupted)(void);

    int process; /* The process's directory in /proc, which a reused PID does not bring back. */
    pid_t tracer;
    int channel; /* To the tracer. */
    pthread_mutex_t *lease;
};

/* `profile` is an empty file, open for reading and writing. Fails with -EALREADY if another attach
 * is under way. After success the same thread must call attachment_end, and then _close. */
int attachment_begin(struct attachment *attachment, int profile, struct error *error);

/* Recording stops at once. A failure means that the process's calls still pass through the agent.
 */
int attachment_end(struct attachment *attachment, struct error *error);
void attachment_close(struct attachment *attachment);

/* Waits up to `timeout_ms` for the process to end. */
bool attachment_has_process_ended(const struct attachment *attachment, int timeout_ms);
