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
    char set_aside[NAME_MAX + 1];   /* The old file's name until the command has started. */
};

/* `output` is a file, a directory, or NULL for the current directory. With `replaces`, an old file
 * is set aside. Returns false, with the reason and the new place in `warning`, if the profiles must
 * go elsewhere; the destination is usable either way. */
bool destination_open(struct destination *destination, const char *output, bool replaces,
                      struct error *warning);
/* Deletes the old file if the command has started, and else puts it back. */
void destination_settle(struct destination *destination, bool command_started);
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
/* The same, but with the destination's own name if it has one and that is free. */
int destination_create_file(const struct destination *destination, const char *program,
                            uint32_t pid, char path[DESTINATION_PATH_BYTES]);
