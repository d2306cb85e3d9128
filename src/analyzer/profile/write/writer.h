/* Writes a profile in its finished state. This folder uses profile/columns and profile/model.
 *
 * To finish a file: read it, give it names with
 * analyzer/symbols/resolve/symbolizer.h, and write it to the same path. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/util/output.h"

#include <stdio.h>

/* Writes as analyzer/util/output.h does with OUTPUT_PRIVATE: all or nothing, with mode 0600, not
 * through a symbolic link, and with -EBUSY rather than over a profile that a process still writes
 * to. */
int profile_write(const struct profile *profile, const char *path, struct error *error);
int profile_write_as(const struct profile *profile, const char *path, enum output_access access,
                     struct error *error);

/* Does all but commit the output. */
int profile_stage(const struct profile *profile, const char *path, enum output_access access,
                  struct output *output, struct error *error);

/* Fails only for lack of memory. The caller checks the stream for errors. */
int profile_write_stream(const struct profile *profile, FILE *stream, struct error *error);

/* Lets the functions above keep some memory from one call to the next, until the process ends. */
void profile_expect_many_writes(void);
