/* Splits the blocks that no root leads to into lost structures. */
#pragma once

#include "analyzer/holders/scan/scan.h"
#include "shared/scan/walk.h"

/* `walk` has reached all that the roots lead to. This gives the top an edge to each lost structure,
 * and fills the profile's table of lost blocks. False if there is no memory. */
bool lost_add_structures(struct scan *scan, struct walk *walk);
