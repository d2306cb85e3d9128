#include "analyzer/process/launch/relatives.h"

#include "analyzer/profile/read/reader.h"
#include "analyzer/util/files.h"
#include "analyzer/util/strings.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_relative(const char *path, uint64_t run_id)
{
    struct profile_peek peek;
    struct error ignored;
    return ends_with(path, FORMAT_EXTENSION) && profile_peek(path, &peek, &ignored) == 0 &&
           peek.run_id == run_id && peek.state != FORMAT_STATE_REPLACED &&
           !(peek.flags & FORMAT_SNAPSHOT) &&
           !(peek.finished && peek.state == FORMAT_STATE_RUNNING);
}

int relatives_visit(const char *path, const struct profile_process *process,
                    relative_visitor *visit, void *context, struct error *error)
{
    if (!path || !process->run_id)
        return error_set(
            error, ENODATA,
            "the children of a process can be found only from a file that 'heaptally run' made");
    if (process->untracked_children)
        return error_set(error, ENODATA, "%s (pid %u) had children that were not tracked: %s",
                         process->program, process->pid, process->untracked_children);
    uint64_t run_id = process->run_id; /* A visitor may free the process. */
    char other[PATH_MAX + NAME_MAX];
    int length = (int)(base_name(path) - path);
    snprintf(other, sizeof other, "%.*s.", length, path);
    struct dirent **entries;
    int count = scandir(other, &entries, NULL, alphasort), result = 0;
    if (count < 0)
        return error_set_system(error, errno, "cannot list the directory of %s", path);
    for (int i = 0; i < count; i++) {
        snprintf(other, sizeof other, "%.*s%s", length, path, entries[i]->d_name);
        if (result == 0 && is_relative(other, run_id) && !files_are_same(other, path))
            result = visit(context, other);
        free(entries[i]);
    }
    free(entries);
    return result;
}
