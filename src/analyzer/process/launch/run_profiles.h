/* Finds the profiles that the processes of one `heaptally run` left, and finishes them. */
#pragma once

#include "analyzer/process/launch/destination.h"
#include "analyzer/profile/read/reader.h"
#include "analyzer/symbols/resolve/symbolizer.h"
#include "analyzer/util/array.h"

struct ended_run {
    const struct destination *destination;
    uint64_t run_id;
    pid_t pid; /* The started process. */
    int wait_status;
    struct symbolizer *symbolizer;
    bool reads_running; /* Also read the profiles of processes that are still running. */
    void (*progress)(size_t number, size_t count); /* Called before each profile is finished. */
};

struct run_profile {
    const char *path, *shown_path;
    struct profile_peek peek;
    bool is_command; /* This is the last profile of the started process. */
    /* NULL if it was not read. Only the profile with the highest peak stays whole. The others keep
     * just `process` and `totals`, so that a build of thousands of programs fits in memory. */
    struct profile *profile;
};

struct run_profiles {
    ARRAY(struct run_profile)
    list;                   /* The command's profile first, then the others by start time. */
    unsigned failure_count; /* The profiles that could not be finished. */
    struct error first_failure;
    struct string_pool *strings;
};

/* Failures are counted in `profiles`, which the caller frees in any case. */
void run_profiles_finish(const struct ended_run *run, struct run_profiles *profiles);
void run_profiles_free(struct run_profiles *profiles);

/* How much was seen of the started process. */
enum coverage {
    COVERAGE_NONE,
    COVERAGE_UNTIL_EXEC, /* Its last program left no profile. */
    COVERAGE_OWN_MALLOC, /* It has a profile, but its allocations bypassed the hooks. */
    COVERAGE_WHOLE,
};

enum coverage run_profiles_coverage(const struct run_profiles *profiles);
