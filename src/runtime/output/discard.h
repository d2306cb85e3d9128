/* --discard-under: a small child leaves no profile. */
#pragma once

#include "runtime/store/store.h"

/* Whether the process is the child of a tracked one, and its profile is complete and shows nothing
 * as large as `bytes`, which may be 0. */
bool discard_is_due(const struct format_process *process, uint64_t bytes);

/* Deletes the file, or else marks it for `run` and `serve` to delete. */
void discard_at_exit(struct store *store);
