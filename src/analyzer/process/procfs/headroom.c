#include "analyzer/process/procfs/headroom.h"

#include "analyzer/process/procfs/procfs.h"
#include "analyzer/util/files.h"
#include "shared/base/cgroup.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

struct lookup {
    const char *key;
    uint64_t number;
};

static bool visit_line(void *context, char *line)
{
    struct lookup *lookup = context;
    const char *value = procfs_value_after(line, lookup->key);
    char *end;
    uint64_t number = value ? strtoull(value, &end, 10) : 0;
    if (value && end != value)
        lookup->number = number;
    return !value;
}

/* The number after the key in a file, or `otherwise`. */
static uint64_t number_in(const char *directory, const char *name, const char *key,
                          uint64_t otherwise)
{
    char path[PATH_MAX], line[128];
    struct lookup lookup = {key, otherwise};
    snprintf(path, sizeof path, "%s/%s", directory, name);
    files_read_lines(path, line, sizeof line, visit_line, &lookup);
    return lookup.number;
}

static void visit_group(void *context, const struct cgroup *group)
{
    uint64_t *least_bytes = context;
    uint64_t used_bytes = number_in(
        group->directory, group->is_version_1 ? "memory.usage_in_bytes" : "memory.current", "", 0);
    uint64_t cached_bytes =
        number_in(group->directory, "memory.stat",
                  group->is_version_1 ? "total_inactive_file" : "inactive_file", 0);
    used_bytes -= MIN(used_bytes, cached_bytes);
    *least_bytes = MIN(*least_bytes, group->limit_bytes - MIN(group->limit_bytes, used_bytes));
}

uint64_t headroom_bytes(const char *root, pid_t pid)
{
    char process[32];
    snprintf(process, sizeof process, "%d", pid);
    uint64_t bytes = number_in(root, "proc/meminfo", "MemAvailable:", UINT64_MAX / 1024) * 1024;
    cgroup_visit_limits(root, process, files_read_lines, visit_group, &bytes);
    return bytes;
}
