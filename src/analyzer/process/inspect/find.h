/* Finds the profile that a running process writes to, without the process's help. This folder looks
 * at tracked processes from outside and never stops them. It uses process/procfs and profile/read.
 */
#pragma once

#include "analyzer/profile/read/reader.h"

#include <sys/types.h>

/* For the PID of a `heaptally run`, such as a shell's $!, gives that of its command. Any other PID
 * comes back unchanged. */
pid_t process_behind_run(pid_t pid);

/* Opens the profile for reading; the caller closes *descriptor. Of several, it takes the one that
 * still records, or else the latest. The errors say what to do: -ESRCH    the process is gone
 *   -ENODATA  it is not tracked
 *   -EACCES   it, or its profile, is someone else's
 *   -ESTALE   its profile was deleted */
int process_open_profile(pid_t pid, int *descriptor, struct error *error);

/* An ID under which /proc shows the process's memory: the PID, or a living thread's ID if the main
 * thread has ended. */
pid_t process_living_thread(pid_t pid);

/* Whether the figures in a profile may still change. */
bool process_is_recording(const struct profile_peek *peek);

/* Whether the process has not called exec since it was forked. */
bool process_is_bare_fork(pid_t pid);
