/* What the runtime knows about the program that it is in. It is read once, before the host can
 * change its directory, root or environment, and a child of fork keeps it. */
#pragma once

#include "heaptally.h"
#include "shared/format/format.h"
#include "shared/format/launch.h"

#include <limits.h>
#include <stdbool.h>

struct host {
    char executable[PATH_MAX]; /* Empty if unknown, as when the loader itself was run. */
    char program[LAUNCH_PROGRAM_BYTES];
    uintptr_t first_thread; /* Its pthread_t; 0 if the tracker was started from another. */
    /* From `heaptally run`; all 0 without it. */
    uint64_t run_pid, run_id, run_token, run_old_stamp, launcher_pid, launch_table_fd,
        scan_at_bytes;
};

extern struct host host;

void host_inspect(void);
/* Sets the fields that come from `heaptally run`. */
void host_read_launch(void);

/* NULL if it is not set, and always in a setuid program. */
const char *host_variable(const char *name);
/* Applies heaptally's variables to the options, with a warning for each that is wrong. */
void host_read_options(heaptally_options *options);

/* Whether the calling thread runs on the stack that the kernel made for the program. */
bool host_is_first_thread(bool has_process_id);

/* The arguments, each ending in NUL. Returns their length in bytes. */
size_t host_command(char *buffer, size_t capacity);
/* Fills in the identities and namespaces, and the parent if that is outside of the PID namespace.
 */
void host_identify(struct format_process *process);
