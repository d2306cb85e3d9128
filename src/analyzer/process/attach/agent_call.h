/* The jobs for analyzer/process/attach/thread_search.h: loading the agent into a process, and making
 * requests of it. */
#pragma once

#include "analyzer/process/attach/injection.h"
#include "shared/format/attach.h"

struct agent_order {
    pid_t pid;
    const char *agent_path;
    heaptally_options options;
    int files[ATTACH_FILE_COUNT];
};

/* The context of each is a struct agent_order. Starting fails with -EALREADY if another command
 * holds the lease. */
int agent_start(struct loan *loan, struct target *target, void *context, struct error *error);
int agent_clean_up(struct loan *loan, struct target *target, void *context, struct error *error);
