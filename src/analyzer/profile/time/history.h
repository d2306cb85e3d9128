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

/* The levels of a point, weighted so that their sums are unbiased. An account may have several. */
uint32_t history_level_count(const struct profile *profile, const struct profile_point *point);
/* Returns the level's account. */
uint32_t history_level(const struct profile *profile, const struct profile_point *point,
                       uint32_t index, struct history_amount *amount);

/* The index of the latest point that is not after the time, or else 0. */
uint32_t history_point_at(const struct profile_history *history, uint64_t time_ns);

/* The functions below take an array with a zeroed element for each account. Element 0 gets the
 * figure of the whole process. They return false if there is no memory. */

/* What was live at a moment. */
bool history_live_at(const struct profile *profile, uint64_t time_ns,
                     struct history_amount *amounts);
/* What was allocated in a window, or only the part of that which is still live at the end. */
bool history_born_in(const struct profile *profile, uint64_t from_ns, uint64_t to_ns,
                     bool only_survivors, struct history_amount *amounts);

/* What was live when the heap was highest in a window. Sets `time_ns` to that moment. */
bool history_live_at_highest(const struct profile *profile, uint64_t from_ns, uint64_t to_ns,
                             uint64_t *time_ns, struct history_amount *amounts);

/* By how many bytes what was live changed from one moment to another. */
bool history_change(const struct profile *profile, uint64_t from_ns, uint64_t to_ns,
                    struct history_amount *amounts);
