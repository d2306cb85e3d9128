/* Where the profiles of one run go, and what becomes of an old file there. */
#pragma once

#include "analyzer/util/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct destination {
    char directory[PATH_MAX];       /* Absolute. */
    char shown_directory[PATH_MAX]; /* As the user would type it: empty, or ending in a slash. */
    char name[NAME_MAX + 1];        /* May hold %p. Empty: the default names. */
    bool is_temporary;              /* The directory was made for this run. */
    bool discards;                  /* The output is /dev/null: no profile is to be kept. */
    int claim;                      /* A socket that reserves the name for this run, or -1. */
    uint64_t old_stamp; /* The launch_file_stamp of a file that is to be replaced, or 0. */
};

/* `output` is a file, a directory, or NULL for the current directory. With `replaces`, an old file
 * stays until the new profile takes its place. Returns false, with the reason and the new place in
 * `warning`, if the profiles must go elsewhere; the destination is usable either way. */
bool destination_open(struct destination *destination, const char *output, bool replaces,
                      struct error *warning);
/* Deletes the old file if nothing has replaced it, so that it cannot pass for this run's profile.
 */
void destination_drop_old_file(const struct destination *destination);
void destination_close(struct destination *destination);

enum { DESTINATION_PATH_BYTES = PATH_MAX + NAME_MAX + 1 };

/* The absolute path of a file in the directory. */
void destination_path(const struct destination *destination, const char *name,
                      char path[DESTINATION_PATH_BYTES]);
/* Whether the runtime might give a profile of this run that name. */
bool destination_may_hold(const struct destination *destination, const char *name);
/* Makes a new, empty file with a child's name. Returns its descriptor or a negative errno value. */
int destination_create_child_file(const struct destination *destination, const char *program,
                                  uint32_t pid, char path[DESTINATION_PATH_BYTES]);
/* Gives the destination's own name if that is free or to be replaced, and else a child's name that
 * is free. Creates nothing. Returns 0 or a negative errno value. */
int destination_choose_path(const struct destination *destination, const char *program,
                            uint32_t pid, char path[DESTINATION_PATH_BYTES]);
