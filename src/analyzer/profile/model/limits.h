/* The most that the reader accepts. docs/format.md states these. */
#pragma once

#include <stdint.h>

#define LIMIT_FILE_BYTES ((uint64_t)64 << 30)

/* Of each figure, summed over a table. Figures of two profiles can be added without overflow. */
#define LIMIT_FIGURE (((int64_t)1 << 62) - 1)

enum {
    LIMIT_CHUNKS = 1 << 18,
    LIMIT_RECORD_BYTES = 1 << 16,
    LIMIT_UNPACKED_CHUNK_BYTES = 1 << 30,
    /* In one table of an unfinished file. They may be holes, so they are cheap to claim. */
    LIMIT_UNPUBLISHED_BYTES = 64 << 20,

    LIMIT_TEXT_BYTES = 1 << 27,
    LIMIT_STRING_BYTES = 1 << 17, /* As long as Linux lets one argument be. */
    LIMIT_ARGUMENTS = 1 << 22,
    LIMIT_MODULES = 1 << 20,
    LIMIT_FRAMES = 1 << 24,
    LIMIT_LOCATIONS = 1 << 26,
    LIMIT_LOCATIONS_OF_FRAME = 256,
    LIMIT_NODES = 1 << 28,
    LIMIT_THREADS = 1 << 22,
    LIMIT_LABELS = 1 << 20,
    LIMIT_POOLS = 1 << 20,
    LIMIT_ACCOUNTS = 1 << 26,
    LIMIT_COUNTERS = 1 << 20, /* In an unfinished file. */
    LIMIT_HOLDERS = 1 << 24,
    LIMIT_HOLDER_DEPTH = 32,
    LIMIT_POINTS = 1 << 12,
    LIMIT_READINGS = (LIMIT_POINTS - 1) / 2, /* Each may give two points. */
    LIMIT_LEVELS = 1 << 22,
    LIMIT_LEVELS_OF_POINT = 1 << 10,
    LIMIT_LIVES = 1 << 20,
    LIMIT_SERIES = 1 << 10,
    LIMIT_WARNINGS = 1 << 12,
};
