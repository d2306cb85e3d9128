#include "shared/format/file_name.h"

#include "shared/format/format.h"

#include <string.h>

size_t file_name_stem_bytes(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && dot != name && !strcmp(dot, FORMAT_EXTENSION) ? (size_t)(dot - name)
                                                                : strlen(name);
}

void file_name_add_expanded(struct text *path, const char *pattern, uint32_t pid)
{
    for (const char *mark; (mark = strstr(pattern, FILE_NAME_PID_MARK));) {
        text_add_bytes(path, pattern, (size_t)(mark - pattern));
        text_add_decimal(path, pid);
        pattern = mark + strlen(FILE_NAME_PID_MARK);
    }
    text_add(path, pattern);
}

void file_name_add_side(struct text *path, const char *pattern, const char *program, uint32_t pid,
                        unsigned counter)
{
    file_name_add_expanded(path, pattern, pid);
    if (path->overflowed)
        return;
    text_cut(path, path->length - strlen(pattern + file_name_stem_bytes(pattern)));
    text_add(path, *pattern ? "." : "");
    text_add(path, program);
    text_add(path, ".");
    text_add_decimal(path, pid);
    if (counter > 1) {
        text_add(path, ".");
        text_add_decimal(path, counter);
    }
    text_add(path, FORMAT_EXTENSION);
}
