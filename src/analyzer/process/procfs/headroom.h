/* How much more memory a process can take before the kernel would have to kill one. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The least room that is left in its memory cgroups and in the machine. Cached files that the
 * kernel would drop first count as room. `root` comes before every path, and is "" except in tests.
 */
uint64_t headroom_bytes(const char *root, pid_t pid);
