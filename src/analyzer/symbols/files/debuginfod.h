/* Fetches files from the servers in DEBUGINFOD_URLS. libdebuginfod is optional and needs many other
 * libraries, so it is loaded at the first fetch. A zeroed client is ready for use. */
#pragma once

#include "analyzer/symbols/files/elf_file.h"

struct debuginfod {
    bool was_loaded;
    void *library;
    struct debuginfod_client *client;
};

enum debuginfod_kind { DEBUGINFOD_DEBUG_FILE, DEBUGINFOD_EXECUTABLE };

bool debuginfod_is_configured(void);

/* The path of the file in the local cache, which the caller frees, or NULL. */
char *debuginfod_fetch(struct debuginfod *debuginfod, enum debuginfod_kind kind,
                       struct build_id id);

/* Whether a fetch failed because libdebuginfod is not installed. */
bool debuginfod_lacks_library(const struct debuginfod *debuginfod);

void debuginfod_close(struct debuginfod *debuginfod);
