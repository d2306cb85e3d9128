/* The names folder reads symbol tables and demangles their names. It may use symbols/files. This
 * header has what all sources of names share: a batch of addresses to look up, and a store for the
 * answers. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/util/array.h"
#include "analyzer/util/string_pool.h"

/* The store of answers. It remembers a failed allocation, so a search can carry on and its caller
 * checks once at the end. */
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
    const uint64_t *addresses; /* Ascending. Each points into a call instruction, not after it. */
    struct answer *answers;
    size_t count;
};

/* Records a failed allocation if `succeeded` is false. Returns `succeeded`. */
bool names_check(struct names *names, bool succeeded);

/* Returns the store's copy of the string, or NULL for NULL. */
const char *names_intern(struct names *names, const char *string);

/* Appends a location that encloses the previous one. Finish one answer before starting another. */
void names_extend_answer(struct names *names, struct answer *answer,
                         struct profile_location location);

/* The index of the first of the ascending addresses that is not below `address`, or `count`. */
size_t lookup_first_from(const uint64_t *addresses, size_t count, uint64_t address);
