/* An output file that appears whole or not at all: it has no name until it is complete, so even a
 * kill leaves nothing behind. Where the file system cannot do that, it has a hidden name meanwhile.
 *
 * What cannot be renamed over is written in place: standard output (NULL or "-"), /dev/stdout and
 * /dev/fd/N, FIFOs and devices. */
#pragma once

#include "analyzer/util/error.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define OUTPUT_NUMBER_MARK "%n"

enum output_access {
    /* A report: the umask or the old file sets the mode. The user's own symlink is followed. */
    OUTPUT_SHARED,
    /* A profile: mode 0600. A symbolic link to a file is replaced, not followed. */
    OUTPUT_PRIVATE,
    /* A profile whose name the caller has reserved: it replaces even one that is still in use. */
    OUTPUT_CLAIMED,
};

struct output {
    FILE *stream; /* Write here without checking; output_commit reports any failure. */
    char *path;
    enum output_access access;
    char *temporary_path; /* NULL when writing in place. */
    int unnamed;          /* A descriptor of the file if it has no name yet, or -1. */
};

/* Refuses with -EBUSY to replace a profile that a process still writes to. After success, exactly
 * one of the three functions below must follow. */
int output_open(struct output *output, const char *path, enum output_access access,
                struct error *error);

/* Puts the file in place. If that or any write failed, the old file stays. */
int output_commit(struct output *output, struct error *error);

/* The same for several outputs, which then share one helper. Each has its own result and error. */
enum { OUTPUT_MOST_AT_ONCE = 16 };
void output_commit_many(struct output *outputs, size_t count, int *results, struct error *errors);

void output_discard(struct output *output);

/* Lets output_commit start a short-lived child, so that a kill cannot leave a hidden name behind
 * even while a file is replaced. For a command; a library must not give its host children. */
void output_allow_helpers(void);

/* The name of one file of a series: %n in the pattern becomes the number, and %p the PID. */
int output_number_path(const char *pattern, uint64_t number, pid_t pid, char path[PATH_MAX],
                       struct error *error);
