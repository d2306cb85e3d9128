/* The live bytes of groups of accounts, such as stacks or sites, at each point of the history. */
#pragma once

#include "analyzer/profile/model/profile.h"

/* Only the largest groups get a series, so that the memory needed stays small. */
enum { SERIES_MOST = 1024 };

struct series {
    uint32_t key;
    const double *bytes; /* One for each point. */
    /* The most standard error at any point that comes from the choice of accounts or lives. */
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
/* The same from the lives, of the blocks that have reached an age. The lives have a much finer
 * sample of such blocks than the readings have of small accounts. */
bool series_create_of_old_blocks(const struct profile *profile, const uint32_t *keys,
                                 uint32_t key_count, uint64_t age_ns, struct series_set *set);
void series_free(struct series_set *set);
