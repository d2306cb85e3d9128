/* The live bytes of groups of accounts, such as stacks or sites, at each point of the history. */
#pragma once

#include "analyzer/profile/model/profile.h"

/* Only the largest groups get a series, so that the memory needed stays small. */
enum { SERIES_MOST = 1024 };

struct series {
    uint32_t key;
    const double *bytes; /* One for each point. */
    /* The most standard error at any point that comes from the readings' choice of accounts. */
    double noise_bytes;
};

struct series_set {
    struct series *items; /* From 0. */
    uint32_t count;
    uint32_t *of_account; /* The index of each account's series plus one, or 0. */
    double *values;
};

/* `keys` has each account's group, which is below key_count, or 0 to leave the account out. Groups
 * are ranked by their size from the point `first_point` on. False if there is no memory. Free the
 * set either way. */
bool series_create(const struct profile *profile, const uint32_t *keys, uint32_t key_count,
                   uint32_t first_point, struct series_set *set);
void series_free(struct series_set *set);
