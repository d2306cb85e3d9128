#include "analyzer/process/launch/untracked.h"

#include "analyzer/process/launch/executable.h"
#include "analyzer/util/string_pool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define REASON_NO_FILE                                                                             \
    "it could neither create a profile nor reach 'heaptally run'; let its sandbox or user write "  \
    "to the directory of -o"
#define REASON_UNKNOWN                                                                             \
    "it left no profile, as happens if it ends before it is loaded, or runs in a sandbox that "    \
    "lacks heaptally's library or a place to write"

void launch_log_open(struct launch_log *log, uint64_t run_id)
{
    char name[64];
    struct rlimit limit;
    snprintf(name, sizeof name, LAUNCH_TABLE_PREFIX "%" PRIu64, run_id);
    *log = (struct launch_log){.descriptor = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING)};
    /* Going past RLIMIT_FSIZE would raise SIGXFSZ, which `run` would pass on to its command. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= sizeof *log->table &&
        ftruncate(log->descriptor, sizeof *log->table) == 0 &&
        fcntl(log->descriptor, F_ADD_SEALS, F_SEAL_SHRINK) == 0) {
        void *table =
            mmap(NULL, sizeof *log->table, PROT_READ | PROT_WRITE, MAP_SHARED, log->descriptor, 0);
        log->table = table == MAP_FAILED ? NULL : table;
    }
    if (!log->table)
        close(log->descriptor);
}

void launch_log_close(struct launch_log *log)
{
    if (!log->table)
        return;
    log->table->is_closed = true;
    munmap(log->table, sizeof *log->table);
    close(log->descriptor);
    log->table = NULL;
}

/* Returns false if the program's file shows no reason. */
static bool explain_by_file(const char *path, char reason[UNTRACKED_REASON_BYTES])
{
    struct executable executable;
    executable_inspect(path, &executable);
    if (executable.obstacle == OBSTACLE_NONE)
        return false;
    executable_explain(&executable, reason, UNTRACKED_REASON_BYTES);
    return true;
}

static struct untracked_program *add_program(struct untracked *untracked,
                                             const struct launch_program *entry, int64_t count,
                                             const char *reason)
{
    struct untracked_program *program = count > 0 ? ARRAY_PUSH(&untracked->programs) : NULL;
    if (program) {
        memcpy(program->path, entry->path, sizeof program->path - 1);
        program->count = (uint32_t)count;
        snprintf(program->reason, sizeof program->reason, "%s", reason);
    }
    return program;
}

/* Returns the number of launches for which nothing shows a cause. */
static int64_t add_entry(struct untracked *untracked, struct launch_program entry)
{
    int64_t missing = (int64_t)(int32_t)entry.launched - entry.started;
    int64_t cleared = MIN(missing, entry.without_runtime);
    add_program(untracked, &entry, entry.without_file, REASON_NO_FILE);
    struct untracked_program *program = add_program(untracked, &entry, missing, REASON_UNKNOWN);
    if (!program || explain_by_file(program->path, program->reason))
        return 0;
    program->is_guess = true;
    program->count -= (uint32_t)cleared;
    untracked->programs.count -= program->count == 0;
    add_program(untracked, &entry, cleared, PROFILE_ENVIRONMENT_OBSTACLE);
    return missing - cleared;
}

static void drop_guesses(struct untracked *untracked)
{
    size_t kept = 0;
    for (size_t i = 0; i < untracked->programs.count; i++) {
        if (!untracked->programs.items[i].is_guess)
            untracked->programs.items[kept++] = untracked->programs.items[i];
    }
    untracked->programs.count = kept;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct untracked_program *)left)->path,
                  ((const struct untracked_program *)right)->path);
}

void untracked_collect(const struct launch_log *log, size_t profile_count,
                       struct untracked *untracked)
{
    const struct launch_table *table = log->table;
    untracked->programs.count = 0;
    if (!table)
        return;
    int64_t unexplained = 0, matched = 0;
    for (size_t i = 0; i < LAUNCH_TABLE_PROGRAMS; i++) {
        if (table->programs[i].key) {
            matched += table->programs[i].started;
            unexplained += add_entry(untracked, table->programs[i]);
        }
    }
    /* A tracked program is not matched with its launch if it could not map the table, or if it
     * knows itself by another path, as after fexecve. One more start is that of `run`'s own
     * command. */
    int64_t unmatched = MAX(table->stray_starts, (int64_t)profile_count - matched) - 1;
    if (unexplained <= unmatched)
        drop_guesses(untracked);
    if (untracked->programs.count)
        qsort(untracked->programs.items, untracked->programs.count,
              sizeof *untracked->programs.items, compare_paths);
    untracked->has_no_starts = !matched && !table->stray_starts;
    untracked->is_partial = table->overflow_count > 0;
}

void untracked_explain_exec(struct profile *profile, bool is_known_untracked)
{
    struct profile_process *process = &profile->process;
    char reason[UNTRACKED_REASON_BYTES] = REASON_UNKNOWN;
    if (profile->finished || process->state != FORMAT_STATE_REPLACED)
        return;
    if ((process->exec_path && explain_by_file(process->exec_path, reason)) ||
        (is_known_untracked && !(process->gaps & FORMAT_GAP_EXEC))) {
        process->gaps |= FORMAT_GAP_EXEC;
        process->exec_obstacle = string_pool_add(profile->strings, reason);
    }
}
