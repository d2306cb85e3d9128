/* Tells Python's files apart across profiles. The same file may lie in another directory in each,
 * while many files of one program share a name, such as __init__.py. So a file is known by the
 * shortest end of its path that no other file of the same profile has. */
#pragma once

#include "analyzer/util/map.h"
#include "analyzer/util/string_pool.h"

/* Starts zeroed, apart from the pool, which must hold every path. */
struct file_tails {
    struct string_pool *strings;
    struct map owners; /* By tail and source: the path. */
    struct map shared; /* By tail. */
};

/* Call this for all files first. False if there is no memory. */
bool file_tails_note(struct file_tails *tails, const char *path, uint32_t source);

/* A string of the pool, or NULL if there is no memory. */
const char *file_tails_find(const struct file_tails *tails, const char *path);

void file_tails_free(struct file_tails *tails);
