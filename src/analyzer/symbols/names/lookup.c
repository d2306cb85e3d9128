#include "analyzer/symbols/names/lookup.h"

#include "analyzer/profile/model/limits.h"

bool names_check(struct names *names, bool succeeded)
{
    names->out_of_memory |= !succeeded;
    return succeeded;
}

const char *names_intern(struct names *names, const char *string)
{
    if (!string)
        return NULL;
    const char *copy = string_pool_add(names->strings, string);
    names_check(names, copy);
    return copy;
}

void names_extend_answer(struct names *names, struct answer *answer,
                         struct profile_location location)
{
    if (!answer->location_count)
        answer->first_location = (uint32_t)names->locations.count;
    /* Past the limit, the innermost inlined calls and the outermost function are kept. */
    if (answer->location_count == LIMIT_LOCATIONS_OF_FRAME)
        names->locations.items[names->locations.count - 1] = location;
    else if (names_check(names, ARRAY_APPEND(&names->locations, location)))
        answer->location_count++;
}

size_t lookup_first_from(const uint64_t *addresses, size_t count, uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (addresses[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
