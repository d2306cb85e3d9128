/* Totals for each program, which cover also the processes that have no series of their own. */
#pragma once

#include "analyzer/serve/member.h"
#include "analyzer/util/map.h"

enum program_figure {
    /* These three are about the processes that are in view now. */
    PROGRAM_RUNNING,
    PROGRAM_LIVE_BYTES,
    PROGRAM_PEAK_BYTES,
    /* These only rise, even when profiles are deleted. */
    PROGRAM_ALLOCATED_BYTES,
    PROGRAM_STARTED,
    PROGRAM_KILLED,
    PROGRAM_FIGURE_COUNT,
};

struct program {
    char name[PROFILE_PEEK_PROGRAM_BYTES]; /* Valid UTF-8 without control characters. */
    int64_t figures[PROGRAM_FIGURE_COUNT];
    uint64_t seen_unix_ns;
};

/* It starts zeroed. */
struct programs {
    ARRAY(struct program) list;
    /* From a process's PID and start to what the counters have of it: see programs.c. */
    struct map counted;
};

/* Takes in the members that have not expired, each of another process. A program is forgotten when
 * it has had none for `keep_ns`. False if there is no memory. */
bool programs_update(struct programs *programs, struct member *const *members, size_t count,
                     uint64_t keep_ns);
void programs_free(struct programs *programs);
