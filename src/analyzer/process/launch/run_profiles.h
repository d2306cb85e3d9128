/* Finds the profiles that the processes of one `heaptally run` left, and finishes them. */
#pragma once

#include "analyzer/process/inspect/resident_watch.h"
#include "analyzer/process/launch/destination.h"
#include "analyzer/process/launch/executable.h"
#include "analyzer/process/launch/untracked.h"
#include "analyzer/profile/read/reader.h"
#include "analyzer/symbols/resolve/symbolizer.h"
#include "analyzer/util/array.h"

#include <time.h>

struct run_profile;

struct ended_run {
    const struct destination *destination;
    uint64_t run_id;
    pid_t pid; /* The started process. */
    const struct executable *executable;
    int wait_status;
    time_t start_time;
    const struct resident_watch *watch;
    const struct launch_log *launches;
    struct symbolizer *symbolizer;
    bool reads_running; /* Also read the profiles of processes that are still running. */
    void (*progress)(size_t number, size_t count); /* Called before each profile is finished. */
    /* Called for each profile that was read, while it is still whole. */
    void (*inspect)(void *context, const struct run_profile *member);
    void *context;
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
    list;                        /* The command's profile first, then the others by start time. */
    struct run_profile *highest; /* The one with the highest peak, or NULL. */
    unsigned failure_count;      /* The profiles that could not be finished. */
    struct error first_failure;
    /* A profile that was truncated or overwritten while it was recorded, or NULL. */
    const char *truncated_path;
    bool truncation_killed_command;
    struct untracked untracked; /* Without the program that the started process became. */
    struct string_pool *strings;
};

/* Failures are counted in `profiles`, which the caller frees in any case. */
void run_profiles_finish(const struct ended_run *run, struct run_profiles *profiles);
/* Whether the started process left a profile. */
bool run_profiles_have_command(const struct run_profiles *profiles);
void run_profiles_free(struct run_profiles *profiles);
