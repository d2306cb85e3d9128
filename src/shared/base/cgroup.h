/* How much memory the calling process may use. Nothing here allocates. */
#pragma once

#include "shared/base/lines.h"

#include <stdint.h>

/* The lowest limit of its memory cgroup and of those above it, in version 1 or 2, and at most the
 * size of RAM. `root` comes before every path, and is "" except in tests. */
uint64_t cgroup_usable_bytes(const char *root, line_reader *read_lines);
