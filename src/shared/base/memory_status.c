#include "shared/base/memory_status.h"

#include "shared/base/text.h"

#include <string.h>

static void take(const char *line, const char *key, int64_t unit, int64_t *figure)
{
    uint64_t number;
    if (strncmp(line, key, strlen(key)) != 0)
        return;
    for (line += strlen(key); *line == ' ' || *line == '\t';)
        line++;
    if (text_scan_number(&line, 10, &number))
        *figure = (int64_t)number * unit;
}

static bool parse_line(void *context, char *line)
{
    struct memory_status *status = context;
    if (line[0] != 'V' && line[0] != 'R' && line[0] != 'T')
        return true;
    take(line, "VmHWM:", 1024, &status->peak_resident_bytes);
    take(line, "VmRSS:", 1024, &status->resident_bytes);
    take(line, "RssAnon:", 1024, &status->anonymous_bytes);
    take(line, "VmStk:", 1024, &status->stack_bytes);
    take(line, "Threads:", 1, &status->thread_count);
    return !status->thread_count; /* That line comes after the others. */
}

bool memory_status_read(const char *path, line_reader *read_lines, struct memory_status *status)
{
    char line[64];
    *status = (struct memory_status){0};
    return read_lines(path, line, sizeof line, parse_line, status) == 0 &&
           status->resident_bytes > 0;
}
