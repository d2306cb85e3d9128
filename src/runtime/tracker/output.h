/* Where the profile goes: its name, and what stands in when no file can be made.
 * Everything here runs under the start lock. */
#pragma once

#include "runtime/tracker/state.h"

/* Fixes the name for this program and its forks. `output` is a file name, a directory, or NULL for
 * a profile that lives in memory only. */
void output_choose(const char *output);

/* Writes the process's record into a store that nobody can see yet. */
typedef void output_describer(struct tracker *tracker);

/* Opens tracker->store, on a file under a free name or else on a stand-in. A file gets its name
 * only after `describe`, so that no reader finds it empty. Returns 0 or -errno. */
int output_open(struct tracker *tracker, bool is_forked, output_describer *describe);

/* The same on an empty file that somebody else has named. The caller closes the descriptor. */
int output_open_given(struct tracker *tracker, int fd, output_describer *describe);

/* In the child of a fork: closes what it inherited of the parent's profile. */
void output_leave_to_parent(void);

/* Warns if the file has been deleted. */
void output_check_at_exit(struct tracker *tracker);
