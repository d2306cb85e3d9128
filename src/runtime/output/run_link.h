/* Asks `heaptally run` for a file or a plan: see shared/format/launch.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returns a descriptor, or -errno. Waits for LAUNCH_REPLY_TIMEOUT_MS at most. */
int run_link_request_file(uint32_t pid);

/* Returns when the process may go on. A failure is -errno. */
int run_link_request_scan(void);

/* Returns the size of the reply, or -errno. Waits for about LAUNCH_PLAN_TIMEOUT_MS at most. */
long run_link_request_plan(int module, void *plan, size_t capacity);
