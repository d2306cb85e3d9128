/* The only two changes that `serve` makes to a file. Others may write to a watched directory, so
 * each checks that the name still leads to the file that was looked at, and fails with -ESTALE if
 * it does not. */
#pragma once

#include "analyzer/serve/member.h"

/* Whether it may be finished and deleted: it is the profile of a process that is known to have
 * ended, no snapshot, and was found in a directory. */
bool member_file_is_ours(const struct member *member);

/* Replaces the file by its finished form, with the same owner. */
int member_file_finish(struct member *member, struct symbolizer *symbolizer, struct error *error);
int member_file_delete(struct member *member, struct error *error);
