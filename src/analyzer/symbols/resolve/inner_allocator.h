/* Finds allocators that are linked into the program or a library, and whose calls were not tracked.
 *
 * An allocator is recognized by the text of its own messages, which a stripped file has too. Since
 * it may be linked in and never used, that is evidence only together with a sign of use: the module
 * defines malloc, or has mapped anonymous memory, or much memory was not seen. */
#pragma once

#include "analyzer/symbols/files/finder.h"
#include "analyzer/util/map.h"

/* Sets `allocator` in each such module, and FORMAT_GAP_INNER_ALLOCATOR. `cache` starts empty, and
 * keeps what was found in each file. */
void inner_allocator_detect(struct finder *finder, struct map *cache, struct profile *profile);
