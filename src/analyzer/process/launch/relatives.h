/* Finds the other profiles of the `heaptally run` that made a given one. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/util/error.h"

/* Returns 0 to go on. Anything else ends the search, and is its result. */
typedef int relative_visitor(void *context, const char *path);

/* Visits, in the order of their names, the profiles of the same run that lie beside `path`. It
 * leaves out snapshots, and programs that ended in exec. Fails with -ENODATA if the profile is not
 * from `run`, or if `run` saw children that were not tracked. */
int relatives_visit(const char *path, const struct profile_process *process,
                    relative_visitor *visit, void *context, struct error *error);
