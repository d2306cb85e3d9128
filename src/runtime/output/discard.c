#include "runtime/output/discard.h"

#include "runtime/output/host.h"
#include "shared/base/text.h"

#include <fcntl.h>
#include <string.h>

static bool look_for_runtime(void *is_found, char *line)
{
    return !(*(bool *)is_found = strstr(line, "/libheaptally"));
}

/* After an exec outside of `run`, only the parent's mappings tell that it is tracked. */
static bool is_child(const struct format_process *process)
{
    if (process->flags & FORMAT_FORKED)
        return true;
    if (host.run_id)
        return process->pid != host.run_pid;
    char buffer[32], line[384];
    struct text path = TEXT_IN(buffer);
    text_add(&path, "/proc/");
    text_add_decimal(&path, process->parent_pid);
    text_add(&path, "/maps");
    bool is_found = false;
    sys_read_lines(path.data, line, sizeof line, look_for_runtime, &is_found);
    return is_found;
}

bool discard_is_due(const struct format_process *process, uint64_t bytes)
{
    return (uint64_t)LOAD(process->peak_bytes) < bytes &&
           LOAD(process->resident.unseen_bytes) < (int64_t)bytes && !LOAD(process->gaps) &&
           is_child(process);
}

void discard_at_exit(struct store *store)
{
    /* A destructor may still allocate, and must not be told that the file cannot grow. */
    STORE(store->has_warned, true);
    SET_BITS(store->process->flags, FORMAT_DISCARDED);
    if (store->path && file_identity_equals(store->identity, sys_identify_path(store->path)))
        SYS_CALL(unlinkat, AT_FDCWD, store->path, 0);
}
