/* The history of the first release: points, and a series of values for each leading stack. The
 * reader turns the series into levels, so nothing else knows of them. Private to the reader. */
#pragma once

#include "analyzer/profile/read/unfinished.h"

/* For a profile that has its accounts and points. `values` has all points of the first series, then
 * those of the second, and so on. */
int old_history_adopt(struct source *source, struct profile *profile,
                      const struct profile_series *series, uint32_t series_count,
                      const int64_t *values);

/* Makes the points and levels of an unfinished file, whose state is the point `present`. */
int old_history_make(struct unfinished *load, struct profile_point present);
