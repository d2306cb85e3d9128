/* The directories that --symbols names, and what is below them. A zeroed list is empty. */
#pragma once

#include "analyzer/symbols/files/elf_file.h"
#include "analyzer/util/array.h"
#include "analyzer/util/error.h"

struct indexed_file {
    char *path;
    char build_id[BUILD_ID_TEXT_BYTES];
};

struct directories {
    ARRAY(char *) paths;
    ARRAY(struct indexed_file) files;
    bool is_indexed;
};

/* Adds a directory or a single file. Fails if the path does not exist. */
int directories_add(struct directories *directories, const char *path, struct error *error);

/* Each call returns the next file with this build ID, whatever its name, and NULL after the last.
 * *cursor starts at 0. The first call reads the ID of every file below the directories, up to a
 * limit. */
const char *directories_next_file(struct directories *directories, struct build_id id,
                                  size_t *cursor);

void directories_free(struct directories *directories);
