/* Carries a scan over to a later profile of the same process. */
#pragma once

#include "analyzer/profile/model/profile.h"

/* Whether the two are states of one recording. */
bool transfer_is_possible(const struct profile *scanned, const struct profile *later);

/* Copies the holders, and the lost blocks too unless a scan at exit was asked for. False if there
 * is no memory. */
bool transfer_scan(const struct profile *scanned, struct profile *later);
