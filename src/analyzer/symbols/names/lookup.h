/* What the sources of names share: a batch of addresses to look up, and a store for the answers. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/util/array.h"
#include "analyzer/util/string_pool.h"

/* Running out of memory is remembered here, so that a search only needs to go on without harm. */
struct names {
    struct string_pool *strings;
    ARRAY(struct profile_location) locations;
    bool out_of_memory;
};

/* Locations in the store, innermost first. */
struct answer {
    uint32_t first_location;
    uint32_t location_count; /* 0: nothing is known. */
};

struct lookup {
    const uint64_t *addresses; /* Ascending. Each lies within a call, not after it. */
    struct answer *answers;
    size_t count;
};

/* Notes a failed allocation. Returns `succeeded`. */
bool names_check(struct names *names, bool succeeded);

/* NULL stays NULL. */
const char *names_intern(struct names *names, const char *string);

/* Adds the next location, outward. Answers are built one at a time. */
void names_extend_answer(struct names *names, struct answer *answer,
                         struct profile_location location);

/* The index of the first of the ascending addresses that is not below `address`, or `count`. */
size_t lookup_first_from(const uint64_t *addresses, size_t count, uint64_t address);
