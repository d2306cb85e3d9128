/* A few lines of source around a site.
 *
 * The path comes from a profile, which anyone may have written, and the lines go into a report,
 * which is passed on. So only regular files that are named like source code are read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    EXCERPT_CONTEXT_LINES = 4,
    EXCERPT_MAX_LINES = 2 * EXCERPT_CONTEXT_LINES + 1,
    EXCERPT_LINE_BYTES = 200,
};

struct excerpt {
    uint32_t first_line;
    uint32_t line_count;
    char lines[EXCERPT_MAX_LINES][EXCERPT_LINE_BYTES]; /* Cut to fit; tabs have become spaces. */
    uint64_t modified_unix_ns;
};

/* False if the line cannot be had. Reads at most *bytes_left, and subtracts what it read. */
bool excerpt_read(struct excerpt *excerpt, const char *path, uint32_t line, size_t *bytes_left);
