#include "analyzer/analysis/queries/site_series.h"

#include "analyzer/util/array.h"

#include <stdlib.h>

bool site_series_create(const struct analysis *analysis, uint32_t source, uint32_t first_point,
                        struct series_set *set)
{
    const struct profile *profile = analysis->sources[source].profile;
    uint32_t *keys = array_allocate(profile->account_count, sizeof *keys);
    *set = (struct series_set){0};
    for (uint32_t stack = 1; keys && stack < analysis->stack_count; stack++)
        for (uint32_t id = analysis->stacks[stack].first_share; id; id = analysis->shares[id].next)
            if (analysis->shares[id].source == source)
                keys[analysis->shares[id].account] = analysis->stacks[stack].site + 1;
    bool ok = keys && series_create(profile, keys, analysis->location_count + 1, first_point, set);
    free(keys);
    return ok;
}
