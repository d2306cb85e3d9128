/* Tracks a running process from now until further notice.
 *
 * A child process, the *tracer*, does all the work with ptrace. It is out of the terminal's reach
 * and takes no signals, so it ends each step that it has begun, and it still detaches if its parent
 * is killed. Should both be killed, see analyzer/process/attach/injection.h and shared/format/attach.h.
 */
#pragma once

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
    bool ignores_seccomp;
    bool (*is_interrupted)(void);

    int process; /* A pidfd. */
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

/* Waits for as long as it is told to. */
bool attachment_has_process_ended(const struct attachment *attachment, int timeout_ms);
