/* The profile's file in the directory: its name, and what becomes of a file that has the name
 * already. A file gets its name only once it is readable. */
#pragma once

#include "runtime/store/store.h"

/* Fixes the name for this program and its forks. `chosen` is a file name or a directory. */
void naming_choose(const char *chosen);

/* Creates a file without a name, which no kill can leave behind, or else one with a hidden name.
 * Returns its descriptor, which must stay open for the next step, or -errno. */
int naming_create_file(uint32_t pid);
/* Names that file, and sets store->path. Returns 0 or -errno. */
int naming_publish_file(struct store *store, bool is_forked);
/* For a file that was not published. */
void naming_discard_file(void);

/* For a profile that is to be discarded if an exec works. It gets a name under which the next
 * program finds and deletes it, and stays as evidence if that program is not tracked. */
void naming_leave_to_successor(const struct store *store);
/* Gives it its own name again, if the exec has failed. */
void naming_take_back(void);

void naming_warn_of_no_file(uint32_t pid, int error_code);
/* Warns if the file has been deleted. */
void naming_check_at_exit(struct store *store);
