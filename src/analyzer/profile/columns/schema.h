/* The tables and columns of a finished file, and where the model keeps each. This folder holds the
 * encoding that the reader and the writer share, and uses profile/model.
 *
 * Add a new column at the end of its table: in older files it reads as 0,
 * "" or NULL. A table that an older file lacks reads as having no rows. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "shared/format/finished.h"

/* A profile with every table as one flat array. */
struct schema_image {
    struct profile profile;
    struct profile *process_rows; /* The profile itself is the one row of the first table. */
    uint32_t process_count;
    uint32_t variance_count;
    struct profile_series *series;
    uint32_t series_count;
    int64_t *series_values; /* All points of the first series, then of the second... */
    uint32_t series_value_count;
};

struct schema_column {
    uint16_t offset; /* In the row. */
    uint8_t bytes;   /* 1 is a bool. */
    uint8_t coding;  /* enum finished_coding */
};

struct schema_table {
    enum finished_chunk_type type;
    uint32_t limit;
    const char *name;
    uint32_t first_id;                /* Of the file's first row. Those before it are zeroed. */
    size_t rows_offset, count_offset; /* In the image. */
    size_t row_bytes;
    const struct schema_column *columns;
    uint32_t column_count;
};

/* The process comes first. Ends in a table of type 0. */
extern const struct schema_table schema_tables[];

char *schema_rows(const struct schema_image *image, const struct schema_table *table);
uint32_t schema_count(const struct schema_image *image, const struct schema_table *table);
void schema_set_rows(struct schema_image *image, const struct schema_table *table, void *rows,
                     uint32_t count);
