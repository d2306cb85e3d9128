/* Finds the profile that a running process writes to, without the process's help. */
#pragma once

#include "analyzer/profile/read/reader.h"

#include <sys/types.h>

/* If the process is a `heaptally run`, as $! is in a shell, its command; else the same PID. */
pid_t process_behind_run(pid_t pid);

/* Opens it for reading; the caller closes *descriptor. Of several, it takes the one that still
 * records, or else the latest. The errors say what to do:
 *   -ESRCH    the process is gone
 *   -ENODATA  it is not tracked
 *   -EACCES   it, or its profile, is someone else's
 *   -ESTALE   its profile was deleted */
int process_open_profile(pid_t pid, int *descriptor, struct error *error);

/* The PID, or once the main thread has ended another thread's ID: only then does /proc show memory.
 */
pid_t process_living_thread(pid_t pid);

/* Whether the figures in a profile may still change. */
bool process_is_recording(const struct profile_peek *peek);
