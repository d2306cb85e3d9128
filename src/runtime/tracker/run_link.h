/* Asks `heaptally run` for a file: see shared/format/launch.h. */
#pragma once

#include <stdint.h>

/* Returns a descriptor, or -errno. Waits for LAUNCH_REPLY_TIMEOUT_MS at most. */
int run_link_request_file(uint32_t pid);

/* Returns when the process may go on. A failure is -errno. */
int run_link_request_scan(void);
