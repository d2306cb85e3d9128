/* Loads the agent into a process and sends it requests. The functions are jobs for
 * analyzer/process/attach/thread_search.h. */
#pragma once

#include "analyzer/process/attach/injection.h"
#include "analyzer/process/attach/patching.h"
#include "shared/format/attach.h"

struct agent_order {
    pid_t pid;
    const char *agent_path;
    heaptally_options options;
    int files[ATTACH_FILE_COUNT];
    struct attach_calls harmful_calls;
    struct patching *patching;
};

/* `context` is a struct agent_order. Starting fails with -EALREADY if another command
 * holds the lease. */
int agent_start(struct injection *injection, struct target *target, void *context,
                struct error *error);
int agent_patch(struct injection *injection, struct target *target, void *context,
                struct error *error);
int agent_clean_up(struct injection *injection, struct target *target, void *context,
                   struct error *error);
