/* One table of an unfinished file: the chunks of one type, as they were when it was opened.
 * Private to the reader. */
#pragma once

#include "analyzer/profile/read/source.h"

struct file_table {
    struct source *source;
    enum format_chunk_type type;
    ARRAY(struct source_chunk) chunks; /* By first index. */
    uint32_t count;                    /* One more than the highest ID, and at least 1. */
    uint32_t unpublished;
};

/* table_close must follow, even after a failure. */
int table_open(struct file_table *table, struct source *source, enum format_chunk_type type);
void table_close(struct file_table *table);

/* Copies `count` records from the ID `first` on. Records that no chunk holds come out as zeroes,
 * and so do fields that were added after the file was written. */
int table_copy(struct file_table *table, uint32_t first, uint32_t count, void *records);

/* Refuses a table that is mostly holes. Call it before taking memory for all its records. */
int table_check_holes(const struct file_table *table);

/* table_copy for records that have a publishing field. Those that are published come out whole,
 * and the others count against their limit. */
int table_copy_published(struct file_table *table, uint32_t first, uint32_t count, void *records);

/* A whole table in memory, with record 0 zeroed and no unpublished ones at the end. The caller
 * frees the records, even on failure. */
struct table_copy {
    void *records;
    uint32_t count;
};

int table_load(struct source *source, enum format_chunk_type type, struct table_copy *copy);
