/* The history of one profile, by site. */
#pragma once

#include "analyzer/analysis/model/analysis.h"

struct timeline_band {
    uint32_t site;       /* A location, as in analysis_stack. */
    int64_t *live_bytes; /* One for each point. An estimate where the site has many small stacks. */
};

/* Both arrays are indexed from 0. Bands are sorted by their highest value, largest first. */
struct timeline {
    const struct profile_point *points;
    uint32_t point_count;
    struct timeline_band *bands;
    uint32_t band_count;
};

/* A band_limit of 0 means all, up to SERIES_MOST. The timeline of a merge or a diff is empty: their
 * clocks have nothing in common. */
int timeline_create(const struct analysis *analysis, uint32_t band_limit, struct timeline *timeline,
                    struct error *error);
void timeline_free(struct timeline *timeline);
