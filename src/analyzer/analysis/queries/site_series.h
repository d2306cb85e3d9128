/* The history of one profile of an analysis, by site. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/profile/time/series.h"

/* Covers the stacks that pass the filters. A series' key is its site plus one. False if there is no
 * memory. Free the set either way. */
bool site_series_create(const struct analysis *analysis, uint32_t source, uint32_t first_point,
                        struct series_set *set);
