/* The end of `run`: finds the run's profiles, finishes them, and prints the summary. */
#pragma once

#include "analyzer/process/launch/destination.h"
#include "analyzer/symbols/resolve/symbolizer.h"

struct ended_run {
    const struct destination *destination;
    uint64_t run_id;
    pid_t pid;
    int wait_status;
    struct symbolizer *symbolizer;
    bool quiet;
};

/* How much was seen of the started process. */
enum coverage {
    COVERAGE_NONE,
    COVERAGE_UNTIL_EXEC, /* Its last program left no profile. */
    COVERAGE_OWN_MALLOC, /* It has a profile, but allocated past the hooks. */
    COVERAGE_WHOLE,
};

/* Failures are warnings: `run` ends as its command did. */
enum coverage run_finish(const struct ended_run *run);
