/* Finds the programs that ran without heaptally, and says why. shared/format/launch.h describes the
 * table in which the processes of a run count what they start. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/util/array.h"
#include "shared/format/launch.h"

struct launch_log {
    int descriptor;
    struct launch_table *table; /* NULL if it could not be made. */
};

void launch_log_open(struct launch_log *log, uint64_t run_id);
void launch_log_close(struct launch_log *log);

enum { UNTRACKED_REASON_BYTES = 512 };

struct untracked_program {
    char path[LAUNCH_PATH_BYTES];
    uint32_t count;
    bool is_guess; /* Nothing shows the cause, so the program may yet be starting. */
    char reason[UNTRACKED_REASON_BYTES]; /* "it is statically linked; link it dynamically" */
};

struct untracked {
    ARRAY(struct untracked_program) programs; /* By path. */
    bool has_no_starts; /* It is known that the runtime started in no process. */
    bool is_partial;    /* The table was full. */
};

/* Replaces the list, which starts zeroed; the caller frees its items. `profile_count` is the number
 * of the run's profiles that began with an exec, and not with a fork. */
void untracked_collect(const struct launch_log *log, size_t profile_count,
                       struct untracked *untracked);

/* For a profile that ended in exec: sets FORMAT_GAP_EXEC and the reason if the new program cannot
 * have been tracked, or if the caller knows that it was not. */
void untracked_explain_exec(struct profile *profile, bool is_known_untracked);
