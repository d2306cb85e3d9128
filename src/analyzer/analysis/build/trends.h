/* What keeps growing in one profile's history. */
#pragma once

#include "analyzer/profile/model/profile.h"

/* In bytes a second. */
struct trends {
    int64_t *series_rates; /* One for each series of the history. The caller frees the array. */
    int64_t unexplained_rate;
};

/* False if there is no memory. */
bool trends_find(const struct profile *profile, struct trends *trends);
