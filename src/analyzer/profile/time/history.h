/* This folder answers questions about time from a profile's history: what was live at a moment, and
 * what happened in a window. It may use analyzer/profile/model. Times count from the process's
 * start. */
#pragma once

#include "analyzer/profile/model/profile.h"

/* An estimate for one account, or for a whole process. */
struct history_amount {
    double bytes, blocks; /* Whole blocks. */
    double bytes_variance, blocks_variance;
};

/* The next two take an array with a zeroed element for each account. Element 0 gets the figure of
 * the whole process. They return false if there is no memory. */

/* What was live at a moment. */
bool history_live_at(const struct profile *profile, uint64_t time_ns,
                     struct history_amount *amounts);
/* What was allocated in a window, or only the part of that which is still live at the end. */
bool history_born_in(const struct profile *profile, uint64_t from_ns, uint64_t to_ns,
                     bool only_survivors, struct history_amount *amounts);

/* The moment of a window at which the heap was highest. */
uint64_t history_highest_moment(const struct profile *profile, uint64_t from_ns, uint64_t to_ns);

/* The live bytes of groups of accounts at each point: those of group g at point p are element
 * g * point_count + p. `groups` has a group below group_count for each account. Group 0 is left
 * empty, for the accounts that are not wanted. The caller frees the result; NULL: no memory. */
double *history_series(const struct profile *profile, const uint32_t *groups, uint32_t group_count);
