/* Turns one column of up to FINISHED_CHUNK_ROWS rows into bytes, and back: see
 * shared/format/finished.h.
 */
#pragma once

#include "analyzer/profile/columns/schema.h"
#include "analyzer/util/array.h"
#include "analyzer/util/string_pool.h"

/* Consecutive rows of a table. */
struct column_rows {
    char *first;
    size_t row_bytes;
    uint32_t first_id, count;
};

struct column_encoder {
    ARRAY(uint8_t) bytes;
    uint64_t values[FINISHED_CHUNK_ROWS];
};

/* Appends to encoder->bytes. False if there is no memory. */
bool column_encode(struct column_encoder *encoder, const struct schema_column *column,
                   struct column_rows rows);

struct column_decoder {
    const uint8_t *next, *end;
    struct string_pool *strings;
    uint64_t values[FINISHED_CHUNK_ROWS];
};

/* The rows start out zeroed. Returns 0, -EBADMSG or -ENOMEM. */
int column_decode(struct column_decoder *decoder, const struct schema_column *column,
                  struct column_rows rows);
