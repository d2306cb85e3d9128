/* The runtime's side of the table of launches: see shared/format/launch.h. Outside `heaptally run`
 * there is no table. Nothing here takes a lock or allocates, so a child of vfork may call it. */
#pragma once

#include "shared/format/launch.h"

#include <stdbool.h>

/* Maps the table, if it is within reach. */
void launches_open(void);
/* Counts this program as tracked. */
void launches_note_start(void);
/* Counts this process as one that has no file. Returns false if `run` will not learn of it. */
bool launches_note_no_file(void);

/* Whether a process of this run has noted that the file with this stamp needs no patches. */
bool launches_is_plain_file(uint64_t stamp);
void launches_note_plain_file(uint64_t stamp);

struct launch {
    char path[LAUNCH_PATH_BYTES];
    struct launch_program *program; /* NULL if the launch was not counted. */
    bool drops_runtime; /* This process got heaptally from its environment, and the new one lacks
                           it. */
};

/* Counts a program that is about to be started. `directory` and `path` are as for execveat. */
void launches_begin(struct launch *launch, int directory, const char *path,
                    char *const *environment);
/* Takes the count back, because the program could not be started. */
void launches_cancel(const struct launch *launch);
