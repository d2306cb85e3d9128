/* Measures what the resident memory of a tracked process consists of. The process runs on. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/profile/model/rss.h"
#include "analyzer/util/error.h"

#include <sys/types.h>

/* `profile` has just been read from `descriptor`, to which the process records. Free the result
 * even after a failure. */
int rss_measure(pid_t pid, int descriptor, const struct profile *profile, struct rss *rss,
                struct error *error);
void rss_free(struct rss *rss);
