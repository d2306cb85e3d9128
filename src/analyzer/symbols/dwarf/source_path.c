#include "analyzer/symbols/dwarf/source_path.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Copies the path without "." and "..". `clean` must be at least as large as `path`. */
static void normalize(const char *path, char *clean)
{
    char *end = clean;
    if (*path == '/')
        *end++ = '/';
    const char *root = end, *floor = end; /* ".." removes nothing before `floor`. */
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        bool is_parent = length == 2 && path[0] == '.' && path[1] == '.';
        if (is_parent && end > floor) {
            while (end > floor && *--end != '/') {
            }
        } else if (length != 1 || path[0] != '.') {
            if (end > root)
                *end++ = '/';
            end = mempcpy(end, path, length);
            floor = is_parent ? end : floor;
        }
    }
    *end = '\0';
}

const char *source_path(struct names *names, const char *directory, const char *name)
{
    /* If the directory is relative, libdw has already put it before the names of the files in it.
     */
    bool is_whole = name[0] == '/' || !directory || !directory[0] ||
                    (directory[0] != '/' && strncmp(name, directory, strlen(directory)) == 0);
    char joined[PATH_MAX], clean[PATH_MAX], resolved[PATH_MAX];
    int length = is_whole ? snprintf(joined, sizeof joined, "%s", name)
                          : snprintf(joined, sizeof joined, "%s/%s", directory, name);
    if (length < 0 || (size_t)length >= sizeof joined)
        return names_intern(names, name);
    normalize(joined, clean);
    /* Removing ".." gives the wrong path if it follows a symbolic link. */
    bool is_misled = joined[0] == '/' && strstr(joined, "/../") && access(clean, F_OK) != 0 &&
                     realpath(joined, resolved);
    return names_intern(names, is_misled ? resolved : clean);
}
