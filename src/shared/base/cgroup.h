/* How much memory a process may use. Nothing here allocates. `root` comes before every path, and is
 * "" except in tests. */
#pragma once

#include "shared/base/lines.h"

#include <stdint.h>

struct cgroup {
    const char *directory;
    bool is_version_1;
    uint64_t limit_bytes;
};

typedef void cgroup_visitor(void *context, const struct cgroup *group);

/* Visits those of a process's memory cgroup and of the groups above it that have a limit. `process`
 * is a PID or "self". */
void cgroup_visit_limits(const char *root, const char *process, line_reader *read_lines,
                         cgroup_visitor *visit, void *context);

/* The lowest of the calling process's limits, and at most the size of RAM. */
uint64_t cgroup_usable_bytes(const char *root, line_reader *read_lines, uint64_t ram_bytes);
