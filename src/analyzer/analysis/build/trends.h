/* What keeps growing in one profile's history. */
#pragma once

#include "analyzer/profile/model/profile.h"

/* Fills `rates`, a zeroed array with an element for each account, in bytes a second. Element 0 gets
 * the growth that no account explains. `sites` has each account's site, which is below site_count,
 * or 0. False if there is no memory. */
bool trends_find(const struct profile *profile, const uint32_t *sites, uint32_t site_count,
                 double *rates);
