/* Tells from profiles alone which processes descend from which. */
#pragma once

#include "analyzer/profile/read/reader.h"

/* Says for each profile whether it is of the root's process or of a descendant. The first process
 * of a `heaptally run` has all the others as descendants, even those whose parent left no profile.
 * The caller frees the result, which is NULL if there is no memory. */
bool *lineage_find_descendants(const struct profile_peek *root,
                               const struct profile_peek *const *peeks, size_t count);
