/* One watched profile: a file, or the profile of a process that was named by its PID. */
#pragma once

#include "analyzer/process/procfs/lock_owners.h"
#include "analyzer/profile/read/reader.h"
#include "analyzer/serve/digest.h"

#include <sys/stat.h>

enum { MEMBER_ID_BYTES = 32 };

struct symbolizer;

/* What is known of every process that has not expired, whether it has series or not. */
struct vitals {
    int64_t live_bytes, peak_bytes, allocated_bytes;
    double growth; /* In bytes a second. 0 unless it runs. */
    bool has_lost_blocks;
};

/* Why a young process may have series: see admission.h. */
enum early_reason { EARLY_NONE, EARLY_FEW, EARLY_TELLING, EARLY_REASON_COUNT };

struct member {
    char *name;     /* The file's path, or "process 4242". */
    int descriptor; /* Keeps a process's profile readable after its end. -1 for a file. */
    /* An open /proc/PID, which never refers to a later process with that PID; or -1. */
    int process_directory;
    pid_t visible_pid;    /* The PID in the server's namespace, or 0. */
    bool is_in_directory; /* A directory scan found it; the user did not name it. */
    bool is_in_subdirectory;
    bool is_present;   /* The latest scan saw it. */
    int listing_errno; /* Not 0: this is a directory that the latest scan could not read. */

    /* "PID-START", START being the Unix time in nanoseconds. PIDs alone repeat, in containers all
     * the time. Empty until the file has proved to be a profile. */
    char id[MEMBER_ID_BYTES];
    struct profile_peek peek;
    struct stat status;     /* Of the file, at the time of the peek. */
    uint64_t ended_unix_ns; /* When it was found to have ended, or else the file's last change. */
    bool is_settled;        /* The file need not be read again until it changes. */
    char *problem;          /* Why it is skipped, or NULL. */
    uint64_t reported_problem; /* The hash of the last problem that was printed. */

    uint64_t age_ns;  /* The longest that the process is known to have lived. */
    bool has_expired; /* It ended too long ago to be in the metrics. */
    enum early_reason early_reason;
    bool has_series; /* It was chosen at the latest scrape. */
    bool cannot_be_finished, cannot_be_deleted;

    struct vitals vitals;
    struct digest digest;
    bool vitals_are_current, digest_is_current;
};

/* NULL if there is no memory. */
struct member *member_of_file(const char *path);
/* Fails if the process is not tracked. */
int member_of_process(pid_t pid, struct member **member, struct error *error);
void member_free(struct member *member);

/* Switches to the process's new profile if it has begun one, after exec or another attach. */
void member_follow_process(struct member *member);

/* Looks at the file again, and updates the peek or the problem. False if it is gone. */
bool member_refresh(struct member *member, struct lock_owners *owners);

/* Reads the present state, with names. -ESTALE if the file has gone or become another process's
 * since the last refresh. Any other failure also becomes the member's problem. */
int member_read(struct member *member, struct symbolizer *symbolizer, struct profile **profile,
                struct error *error);

/* Makes the vitals current, which takes no names. member_read does that too, and fails likewise. */
int member_read_vitals(struct member *member, struct error *error);

bool member_is_running(const struct member *member);
/* A state of the JSON report, or "detached", or "snapshot". */
const char *member_state_name(const struct member *member);
