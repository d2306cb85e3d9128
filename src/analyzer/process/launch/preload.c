#include "analyzer/process/launch/preload.h"

#include "analyzer/util/map.h"
#include "shared/base/text.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The loader splits LD_PRELOAD at the first two and expands the third. It knows no quoting. */
#define SEPARATORS " :"
#define SPECIAL_CHARACTERS SEPARATORS "$"

int preload_find_library(const char *name, char path[PATH_MAX], struct error *error)
{
    static const char *const places[] = {HEAPTALLY_LIBDIR_FROM_BINDIR, "../lib"};
    char executable[PATH_MAX];
    if (!realpath("/proc/self/exe", executable))
        return error_set_system(error, errno, "cannot find heaptally's own place through /proc");
    const char *directory = dirname(executable);
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char candidate[2 * PATH_MAX], resolved[PATH_MAX];
        snprintf(candidate, sizeof candidate, "%s/%s", directory, places[i]);
        if (realpath(candidate, resolved) &&
            snprintf(path, PATH_MAX, "%s/%s", resolved, name) < PATH_MAX && access(path, R_OK) == 0)
            return 0;
    }
    return error_set(error, ENOENT,
                     "cannot find %s in %s/%s; the command and its libraries must be "
                     "installed or moved together",
                     name, directory, places[0]);
}

static bool make_own_directory(const char *path)
{
    struct stat directory;
    mkdir(path, S_IRWXU);
    return stat(path, &directory) == 0 && directory.st_uid == geteuid();
}

/* Makes BASE/heaptally/HASH/PRELOAD_NAME, a link to the runtime. It stays, because a daemon may
 * need it long after `run` has ended; for the same reason it cannot be in /tmp. */
static bool link_under(const char *base, const char *runtime, char link[PATH_MAX])
{
    if (!base || base[0] != '/' || strpbrk(base, SPECIAL_CHARACTERS) || !make_own_directory(base))
        return false;
    struct text text = text_in(link, PATH_MAX);
    text_add(&text, base);
    text_add(&text, "/heaptally");
    if (!make_own_directory(link))
        return false;
    text_add(&text, "/");
    text_add_hex(&text, map_hash_string(runtime));
    if (!make_own_directory(link))
        return false;
    text_add(&text, "/" PRELOAD_NAME);
    return !text.overflowed && (symlink(runtime, link) == 0 || errno == EEXIST) &&
           access(link, R_OK) == 0;
}

static bool link_under_plain_path(const char *runtime, char link[PATH_MAX])
{
    char cache[PATH_MAX] = "";
    const char *home = getenv("HOME");
    if (home && *home)
        snprintf(cache, sizeof cache, "%s/.cache", home);
    return link_under(getenv("XDG_CACHE_HOME"), runtime, link) ||
           link_under(cache, runtime, link) || link_under(getenv("XDG_RUNTIME_DIR"), runtime, link);
}

/* Leaves out an outer run's runtime: a process has one tracker. */
static void add_other_preloads(struct text *list, const char *old)
{
    while (*(old += strspn(old, SEPARATORS))) {
        size_t length = strcspn(old, SEPARATORS);
        if (!memmem(old, length, PRELOAD_NAME, strlen(PRELOAD_NAME))) {
            text_add(list, ":");
            text_add_bytes(list, old, length);
        }
        old += length;
    }
}

int preload_export(const char *path, struct error *error)
{
    char link[PATH_MAX];
    if (strpbrk(path, SPECIAL_CHARACTERS)) {
        if (!link_under_plain_path(path, link))
            return error_set(
                error, EINVAL,
                "LD_PRELOAD cannot hold the space, colon or dollar sign in %s; move "
                "heaptally, or set XDG_CACHE_HOME to a directory of yours without them",
                path);
        path = link;
    }
    const char *old = getenv("LD_PRELOAD");
    old = old ? old : "";
    size_t capacity = strlen(path) + strlen(old) + 2;
    char *buffer = malloc(capacity);
    if (!buffer)
        return error_no_memory(error);
    struct text list = text_in(buffer, capacity);
    text_add(&list, path);
    add_other_preloads(&list, old);
    int result = setenv("LD_PRELOAD", list.data, 1) == 0 ? 0 : error_no_memory(error);
    free(buffer);
    return result;
}
