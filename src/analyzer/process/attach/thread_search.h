/* Finds a thread into which calls can safely be injected, and runs a job on it. Only that thread is
 * stopped. The caller has SIGCHLD blocked, and exits soon after a failure, because only its exit
 * releases a thread that did not respond in time. */
#pragma once

#include "analyzer/process/attach/injection.h"
#include "shared/format/attach.h"

/* Returns 0 or -errno; -EAGAIN to be run again, perhaps on another thread. */
typedef int thread_job(struct injection *injection, struct target *target, void *context,
                       struct error *error);

struct thread_request {
    pid_t pid;
    const char *title; /* For messages: "process 4242 (app)". */
    bool ignores_seccomp;
    struct attach_calls *harmful_calls; /* Filled in before the job runs. */
    bool needs_agent;                   /* Skip the job if the agent is not loaded. */
    const code_ranges *malloc_code;     /* See target_open. */
    int cancel; /* The search ends with -ECANCELED once this is readable; or -1. */
    uint64_t patience_ns;
    thread_job *job;
    void *context;
};

int thread_search_run(const struct thread_request *request, struct error *error);
