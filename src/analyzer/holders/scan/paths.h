/* Writes down, for each group of blocks, the shortest path from a root to one of them. */
#pragma once

#include "analyzer/holders/scan/scan.h"

/* `groups` has each block's row among the profile's holders. False if there is no memory. */
bool paths_add(struct scan *scan, const uint32_t *groups);
