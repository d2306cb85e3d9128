/* The fleet is everything that `serve` watches: PIDs, files, and directories in which processes
 * come and go. Each watched profile is a member of it.
 *
 * Once other threads exist, lock the fleet's mutex before using it. Pointers to members are valid
 * until the next refresh. */
#pragma once

#include "analyzer/serve/admission.h"
#include "analyzer/serve/programs.h"

#include <pthread.h>

struct fleet_options {
    struct symbolizer *symbolizer;
    struct analysis_options analysis;
    size_t most_processes;  /* In the metrics, and in one merged profile. */
    size_t most_parts;      /* Of each breakdown of a process. */
    uint64_t keep_ended_ns; /* How long a process from a directory stays in the metrics. */
    uint64_t least_age_ns;  /* How long it must have lived to get there. */
    void (*report_problem)(const char *message); /* Called once for each file that is skipped. */
};

struct fleet {
    pthread_mutex_t mutex;
    struct fleet_options options;
    ARRAY(const char *) directories;
    /* Owns every member, including unreadable ones and duplicates. */
    ARRAY(struct member *) members;
    struct map members_by_path; /* During a scan. */
    /* One member for each process: the running ones, oldest first, then the ended ones, latest
     * first. */
    ARRAY(struct member *) processes;
    size_t omitted_count; /* The processes that have no digest because of most_processes. */
    size_t young_count;   /* Those that have none because of their age. */
    struct admission admission;
    struct programs programs;
    size_t deleted_count, keeping_failure_count; /* Of files: see keeper.h. */
};

/* What the options point to, and every path that is added, must outlive the fleet. */
void fleet_init(struct fleet *fleet, const struct fleet_options *options);
void fleet_free(struct fleet *fleet);

/* Both fail unless the path or process can be read now. The path is a profile or a directory. */
int fleet_add_path(struct fleet *fleet, const char *path, struct error *error);
int fleet_add_process(struct fleet *fleet, pid_t pid, struct error *error);

/* Call this between requests too, since a profile in memory can be found only while its process
 * lives. It locks the mutex itself, and does nothing if the mutex is busy. */
void fleet_follow_processes(struct fleet *fleet);

/* Scans the directories, and lists the processes anew. */
int fleet_refresh(struct fleet *fleet, struct error *error);

/* Refreshes, and gives a current digest to the processes that belong in the metrics and no other.
 */
int fleet_digest(struct fleet *fleet, struct error *error);

/* Refreshes, and brings the processes that have ended into the totals of their programs, so that
 * their files may be deleted. */
int fleet_count_ended(struct fleet *fleet, struct error *error);

size_t fleet_skipped_count(const struct fleet *fleet);
