/* The warnings with which `run` says what it did not see. */
#pragma once

#include "analyzer/process/launch/executable.h"
#include "analyzer/process/launch/run_profiles.h"
#include "analyzer/report/common/notes.h"

enum { RUN_WARNINGS_MAX = 4 };

/* The most telling warnings about the run's profiles. Starts zeroed. */
struct run_warnings {
    struct run_warning {
        const struct run_profile *member;
        int64_t rank;
        char text[NOTE_BYTES];
    } items[RUN_WARNINGS_MAX]; /* Highest rank first. */
    size_t count;              /* Also those that did not fit. */
};

/* Fits ended_run.inspect. */
void run_warnings_collect(void *warnings, const struct run_profile *member);

/* Leaves out those about `summarized`, whose summary has shown them. That may be NULL. */
void run_warnings_print(const struct run_warnings *warnings, const struct run_profile *summarized);

/* Names each program of the run that was not tracked, and the reason. */
void run_warnings_print_untracked(const char *command, const struct executable *executable,
                                  const struct run_profiles *profiles);

/* Prints the warnings about a single profile, as `attach` has. */
void run_warnings_print_one(struct profile *profile);
