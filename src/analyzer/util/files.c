#include "analyzer/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static struct file_identity identify(int fd, const char *path, int flags)
{
    struct stat status = {0};
    fstatat(fd, path, &status, flags);
    return (struct file_identity){status.st_dev, status.st_ino};
}

struct file_identity files_identify(int fd)
{
    return identify(fd, "", AT_EMPTY_PATH);
}

struct file_identity files_identify_path(const char *path)
{
    return identify(AT_FDCWD, path, 0);
}

bool files_are_same(const char *path, const char *other_path)
{
    return file_identity_equals(files_identify_path(path), files_identify_path(other_path));
}

int files_read_lines(const char *path, char *buffer, size_t capacity, line_visitor *visit,
                     void *context)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return -errno;
    char *line = NULL;
    size_t line_capacity = 0;
    for (bool goes_on = true; goes_on && getline(&line, &line_capacity, stream) > 0;) {
        snprintf(buffer, capacity, "%.*s", (int)strcspn(line, "\n"), line);
        goes_on = visit(context, buffer);
    }
    free(line);
    fclose(stream);
    return 0;
}

void files_read_start(const char *path, char *buffer, size_t capacity)
{
    FILE *stream = fopen(path, "re");
    buffer[stream ? fread(buffer, 1, capacity - 1, stream) : 0] = 0;
    if (stream)
        fclose(stream);
}
