/* The layout of a finished profile. docs/format.md lists the columns of each table.
 *
 * It has the header and the chunk headers of format.h, but only the chunk types below, and chunks
 * are not aligned. A chunk holds consecutive rows of one table: first_index counts them from 0,
 * record_count is their number, and record_bytes is the number of *columns*. A reader skips unknown
 * types, and the columns after those that it knows. Columns that an older file lacks read as 0.
 *
 * The payload is one zstd frame that states its size and has a checksum, then zero bytes. Unpacked,
 * it is one column after the other, made of unsigned LEB128 numbers:
 *  - Numbers: a shift, then for each row its value, coded and shifted right by that many bits.
 *  - Strings: for each row, 0 for none, or the rank of the string among the distinct ones of this
 *    column and chunk. The first use of a rank is followed by the string and a NUL. */
#pragma once

#include "shared/format/format.h"

enum finished_chunk_type {
    FINISHED_CHUNK_PROCESS = FORMAT_CHUNK_FIRST_FINISHED, /* Always first, with one row. */
    /* Always last, with no payload. first_index is the CRC-32 of the file's header and of all the
     * chunk headers before this one. */
    FINISHED_CHUNK_END,
    FINISHED_CHUNK_ARGUMENTS,
    FINISHED_CHUNK_MODULES,
    FINISHED_CHUNK_FRAMES,
    FINISHED_CHUNK_LOCATIONS,
    FINISHED_CHUNK_NODES,
    FINISHED_CHUNK_THREADS,
    FINISHED_CHUNK_LABELS,
    FINISHED_CHUNK_POOLS,
    FINISHED_CHUNK_ACCOUNTS,
    FINISHED_CHUNK_VARIANCES,
    FINISHED_CHUNK_MAXIMA,
    FINISHED_CHUNK_LOST,
    FINISHED_CHUNK_POINTS,
    FINISHED_CHUNK_SERIES,
    FINISHED_CHUNK_SERIES_VALUES,
    FINISHED_CHUNK_WARNINGS,
    FINISHED_CHUNK_HOLDERS,
    FINISHED_CHUNK_HOLDINGS,
    FINISHED_CHUNK_LEVELS,
    FINISHED_CHUNK_LIVES,
    FINISHED_CHUNK_COUNTERS,
};

enum finished_coding {
    FINISHED_PLAIN,    /* The value's bits; a double's too. */
    FINISHED_DELTA,    /* The change from the row before, or from 0, in zigzag form. */
    FINISHED_BACKWARD, /* The row's own ID less the value. */
    FINISHED_STRING,
    FINISHED_OPTIONAL_STRING, /* Only here does "none" differ from an empty string. */
};

enum {
    FINISHED_CHUNK_ROWS = 8192, /* At most. */
    /* A payload is padded until it unpacks to at most this many times its size. So a small file
     * cannot claim much of a reader's memory or time. */
    FINISHED_MAX_RATIO = 32,
};
