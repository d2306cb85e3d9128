#include "analyzer/symbols/files/debuginfod.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct debuginfod_client *begin_function(void);
typedef int find_function(struct debuginfod_client *, const unsigned char *id, int id_bytes,
                          char **path);
typedef void end_function(struct debuginfod_client *);

bool debuginfod_is_configured(void)
{
    const char *urls = secure_getenv("DEBUGINFOD_URLS");
    return urls && *urls;
}

static void load(struct debuginfod *debuginfod)
{
    debuginfod->was_loaded = true;
    debuginfod->library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    begin_function *begin =
        debuginfod->library ? dlsym(debuginfod->library, "debuginfod_begin") : NULL;
    debuginfod->client = begin ? begin() : NULL;
}

char *debuginfod_fetch(struct debuginfod *debuginfod, enum debuginfod_kind kind, struct build_id id)
{
    if (!id.count || !debuginfod_is_configured())
        return NULL;
    if (!debuginfod->was_loaded)
        load(debuginfod);
    const char *name =
        kind == DEBUGINFOD_DEBUG_FILE ? "debuginfod_find_debuginfo" : "debuginfod_find_executable";
    find_function *find = debuginfod->client ? dlsym(debuginfod->library, name) : NULL;
    char *path = NULL;
    int descriptor = find ? find(debuginfod->client, id.bytes, (int)id.count, &path) : -1;
    if (descriptor < 0)
        return NULL;
    close(descriptor);
    return path;
}

bool debuginfod_lacks_library(const struct debuginfod *debuginfod)
{
    return debuginfod->was_loaded && !debuginfod->library;
}

void debuginfod_close(struct debuginfod *debuginfod)
{
    end_function *end = debuginfod->client ? dlsym(debuginfod->library, "debuginfod_end") : NULL;
    if (end)
        end(debuginfod->client);
    if (debuginfod->library)
        dlclose(debuginfod->library);
    *debuginfod = (struct debuginfod){0};
}
