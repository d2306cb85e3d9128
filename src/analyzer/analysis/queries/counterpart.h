/* Which process of a baseline a process is held to, when `check` has many on either side. */
#pragma once

#include "analyzer/profile/model/profile.h"

/* The candidates are those with the same command, or else those of the same program. Of several,
 * as with a server's workers, it is the closest that is at least as large in every total, or else
 * the one that comes nearest to that. NULL if there is no candidate. */
const struct profile *counterpart_find(const struct profile *profile,
                                       const struct profile *const *baselines, size_t count);
