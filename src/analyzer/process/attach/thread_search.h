/* Finds a thread of a process that can safely be borrowed, and runs a job on it. Only that one
 * thread is stopped. The caller has SIGCHLD blocked, and exits soon after a failure: that lets go
 * of a thread which did not answer in time. */
#pragma once

#include "analyzer/process/attach/injection.h"

/* Returns 0 or -errno; -EAGAIN to be run again, perhaps on another thread. */
typedef int borrow_job(struct loan *loan, struct target *target, void *context,
                       struct error *error);

struct borrower {
    pid_t pid;
    const char *title; /* For messages: "process 4242 (app)". */
    bool ignores_seccomp;
    bool needs_agent; /* Without it, there is nothing to do. */
    int cancel;       /* The search ends with -ECANCELED once this is readable; or -1. */
    uint64_t patience_ns;
    borrow_job *job;
    void *context;
};

int borrow_thread(const struct borrower *borrower, struct error *error);
