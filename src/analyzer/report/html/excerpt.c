#include "analyzer/report/html/excerpt.h"

#include "shared/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_SOURCE_BYTES = 32 << 20, TAB_COLUMNS = 4 };

static bool is_named_like_source(const char *path)
{
    static const char *const extensions[] = {
        "c",   "h",   "cc",  "cpp", "cxx", "c++", "cppm", "hh", "hpp", "hxx", "h++", "inc", "inl",
        "ipp", "tcc", "tpp", "cu",  "cuh", "m",   "mm",   "rs", "zig", "go",  "d",   "nim", "swift",
        "f",   "f90", "f95", "adb", "ads", "pas", "y",    "yy", "l",   "ll",  "py",  "pyw", "pyx",
    };
    const char *dot = strrchr(basename(path), '.');
    for (size_t i = 0; dot && i < sizeof(extensions) / sizeof(*extensions); i++)
        if (strcasecmp(dot + 1, extensions[i]) == 0)
            return true;
    return false;
}

/* Merely opening a device or a FIFO has effects, so the file is checked first. It is checked again
 * afterwards, in case it was replaced in between. */
static FILE *open_source(const char *path, struct stat *status)
{
    char resolved[PATH_MAX];
    if (!realpath(path, resolved) || !is_named_like_source(resolved) ||
        stat(resolved, status) != 0 || !S_ISREG(status->st_mode))
        return NULL;
    int descriptor = open(resolved, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return NULL;
    bool is_fit = fstat(descriptor, status) == 0 && S_ISREG(status->st_mode) &&
                  status->st_size <= LARGEST_SOURCE_BYTES;
    FILE *file = is_fit ? fdopen(descriptor, "r") : NULL;
    if (!file)
        close(descriptor);
    return file;
}

/* Keeps as much of the next line as `line` has room for. False at the end, or in a binary file. */
static bool read_line(FILE *file, struct text *line, size_t *bytes_left)
{
    for (bool has_begun = false; *bytes_left > 0; has_begun = true) {
        int byte = getc_unlocked(file);
        --*bytes_left;
        if (byte == '\n' || byte == EOF || byte == '\0')
            return byte == '\n' || (byte == EOF && has_begun);
        if (line && byte == '\t')
            text_add_bytes(line, "    ", TAB_COLUMNS - line->length % TAB_COLUMNS);
        else if (line && byte != '\r')
            text_add_bytes(line, &(char){(char)byte}, 1);
    }
    return false;
}

bool excerpt_read(struct excerpt *excerpt, const char *path, uint32_t line, size_t *bytes_left)
{
    struct stat status;
    FILE *file = path && line ? open_source(path, &status) : NULL;
    if (!file)
        return false;
    *excerpt = (struct excerpt){
        .first_line = line > EXCERPT_CONTEXT_LINES ? line - EXCERPT_CONTEXT_LINES : 1,
        .modified_unix_ns = (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec,
    };
    bool has_more = true;
    for (uint32_t number = 1; has_more && number < excerpt->first_line; number++)
        has_more = read_line(file, NULL, bytes_left);
    uint32_t lines_before = line - excerpt->first_line;
    while (has_more && excerpt->line_count <= lines_before + EXCERPT_CONTEXT_LINES) {
        struct text text = TEXT_IN(excerpt->lines[excerpt->line_count]);
        has_more = read_line(file, &text, bytes_left);
        excerpt->line_count += has_more;
    }
    fclose(file);
    return excerpt->line_count > lines_before;
}
