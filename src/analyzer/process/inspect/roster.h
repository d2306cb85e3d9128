/* A roster lists the profiles that one command is about: those that were named, those in a
 * directory, and those of a process's descendants. It reads only their first bytes. */
#pragma once

#include "analyzer/profile/read/reader.h"
#include "analyzer/util/map.h"

#include <sys/types.h>

struct roster_entry {
    char *path; /* NULL for a running process that is known only by its PID. */
    pid_t pid;  /* As the caller sees it. 0 for a file. */
    bool is_named;
    struct profile_peek peek; /* Zeroed for a named file that cannot be read. */
};

/* A zeroed roster is empty. A recording that was found has one entry, however many snapshots of it
 * lie about. */
struct roster {
    ARRAY(struct roster_entry) entries;
    ARRAY(struct roster_entry) left_out; /* By the filter. */
    /* One sentence for each file or process that may belong here and cannot be read. */
    ARRAY(char *) problems;
    struct map numbers; /* From a PID and a start time to the entry's index plus one. */
};

void roster_free(struct roster *roster);

/* Adds a file, or a running process if the path is NULL. */
int roster_add_named(struct roster *roster, const char *path, pid_t pid, struct error *error);

/* Adds the profiles in a directory, oldest first. It fails if there is none. */
int roster_add_directory(struct roster *roster, const char *directory, struct error *error);

/* Adds the descendants of an entry's process, and the programs that it ran before or after an exec.
 * They are looked for beside its file, and in /proc if the entry is a running process. */
int roster_add_descendants(struct roster *roster, size_t index, struct error *error);

/* Keeps the entries whose program matches one of the globs, if there are any, and whose recording
 * goes on or has ended, as asked. Nothing may be added afterwards. */
struct roster_filter {
    const char *const *globs;
    size_t glob_count;
    bool only_running, only_ended, without_killed;
};

/* False if there is no memory. */
bool roster_filter(struct roster *roster, const struct roster_filter *filter);
