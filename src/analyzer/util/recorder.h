/* Tells whether a process still records to a profile, and which one.
 *
 * The recorder holds an exclusive flock(), which normally lasts as long as its mapping of the file.
 * On overlayfs the lock lasts only as long as a descriptor, which the program may close, and it
 * does not show in the layer below. So without a lock, the process is looked for in /proc. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum recorder_state { RECORDER_GONE, RECORDER_ALIVE, RECORDER_UNKNOWN };

/* For any descriptor, even a duplicate of the recorder's, whose lock it leaves alone. Needs /proc.
 * A probe never looks like a recorder to another probe. */
enum recorder_state recorder_probe(int descriptor);

/* For a descriptor that the caller opened itself and has not locked. */
enum recorder_state recorder_probe_own(int descriptor);

/* The PID, as the caller sees it, of the process with this format_process.pid and process_identity.
 * 0 if it has ended, or is outside the caller's PID namespace. */
pid_t recorder_find_pid(uint32_t own_pid, uint64_t identity);
