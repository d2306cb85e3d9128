/* The names of profiles. The runtime and `run` both make them, so nothing here allocates. */
#pragma once

#include "shared/base/text.h"

#define FILE_NAME_PID_MARK "%p"

/* The length of the name without FORMAT_EXTENSION. */
size_t file_name_stem_bytes(const char *name);

/* The pattern, with the PID in place of each mark. */
void file_name_add_expanded(struct text *path, const char *pattern, uint32_t pid);

/* [STEM.]PROGRAM.PID[.COUNTER].tally, where the stem is the pattern's, which may be empty. The
 * counter shows from 2 on. */
void file_name_add_side(struct text *path, const char *pattern, const char *program, uint32_t pid,
                        unsigned counter);
