#include "analyzer/profile/columns/column.h"

#include "analyzer/profile/model/limits.h"
#include "analyzer/util/map.h"

#include <errno.h>
#include <string.h>

enum { NUMBER_BYTES = 10, MORE_BIT = 0x80, DIGIT_BITS = 7 };

/* A large profile has tens of millions of cells, so each width and coding gets a loop of its own.
 */
#define SPECIALIZED static inline __attribute__((always_inline))

static bool is_string(const struct schema_column *column)
{
    return column->coding == FINISHED_STRING || column->coding == FINISHED_OPTIONAL_STRING;
}

static inline uint8_t *put_number(uint8_t *to, uint64_t number)
{
    for (; __builtin_expect(number >= MORE_BIT, false); number >>= DIGIT_BITS)
        *to++ = (uint8_t)(number | MORE_BIT);
    *to++ = (uint8_t)number;
    return to;
}

static uint8_t *put_numbers(uint8_t *to, const uint64_t *values, uint32_t count, unsigned shift)
{
#pragma GCC unroll 4
    for (uint32_t i = 0; i < count; i++)
        to = put_number(to, values[i] >> shift);
    return to;
}

/* Codes the cells into `values`, and returns all their bits together. */
SPECIALIZED uint64_t gather(uint64_t *values, struct column_rows cells, size_t bytes,
                            enum finished_coding coding)
{
    uint64_t bits = 0, previous = 0;
#pragma GCC unroll 4
    for (uint32_t i = 0; i < cells.count; i++) {
        uint64_t value = 0;
        memcpy(&value, cells.first + i * cells.row_bytes, bytes);
        uint64_t change = value - previous;
        previous = value;
        if (coding == FINISHED_DELTA)
            value = change << 1 ^ -(change >> 63);
        else if (coding == FINISHED_BACKWARD)
            value = cells.first_id + i - value;
        bits |= values[i] = value;
    }
    return bits;
}

/* The reverse of gather. Returns all the bits of the decoded values. */
SPECIALIZED uint64_t scatter(const uint64_t *values, struct column_rows cells, size_t bytes,
                             enum finished_coding coding)
{
    uint64_t bits = 0, previous = 0;
#pragma GCC unroll 4
    for (uint32_t i = 0; i < cells.count; i++) {
        uint64_t value = values[i];
        if (coding == FINISHED_DELTA)
            value = previous += value >> 1 ^ -(value & 1);
        else if (coding == FINISHED_BACKWARD)
            value = cells.first_id + i - value;
        bits |= value;
        memcpy(cells.first + i * cells.row_bytes, &value, bytes);
    }
    return bits;
}

#define FOR_CODING(function, values, cells, bytes, coding)                                         \
    ((coding) == FINISHED_DELTA      ? function(values, cells, bytes, FINISHED_DELTA)              \
     : (coding) == FINISHED_BACKWARD ? function(values, cells, bytes, FINISHED_BACKWARD)           \
                                     : function(values, cells, bytes, FINISHED_PLAIN))

#define FOR_COLUMN(function, values, cells, column)                                                \
    ((column)->bytes == 8   ? FOR_CODING(function, values, cells, 8, (column)->coding)             \
     : (column)->bytes == 4 ? FOR_CODING(function, values, cells, 4, (column)->coding)             \
                            : function(values, cells, 1, FINISHED_PLAIN))

static bool encode_numbers(struct column_encoder *encoder, const struct schema_column *column,
                           struct column_rows cells)
{
    if (!ARRAY_RESERVE(&encoder->bytes, encoder->bytes.count + (cells.count + 1) * NUMBER_BYTES))
        return false;
    uint64_t bits = FOR_COLUMN(gather, encoder->values, cells, column);
    unsigned shift = bits ? (unsigned)__builtin_ctzll(bits) : 0;
    uint8_t *to = put_number(encoder->bytes.items + encoder->bytes.count, shift);
    to = bits ? put_numbers(to, encoder->values, cells.count, shift)
              : (uint8_t *)memset(to, 0, cells.count) + cells.count;
    encoder->bytes.count = (size_t)(to - encoder->bytes.items);
    return true;
}

static bool encode_string(struct column_encoder *encoder, struct map *ranks, const char *string)
{
    uint64_t none = 0;
    uint64_t *rank = string ? map_slot(ranks, (uintptr_t)string, 0) : &none;
    if (!rank)
        return false;
    bool is_new = string && !*rank;
    size_t length = is_new ? strnlen(string, LIMIT_STRING_BYTES) : 0;
    if (!ARRAY_RESERVE(&encoder->bytes, encoder->bytes.count + NUMBER_BYTES + length + 1))
        return false;
    if (is_new)
        *rank = ranks->count;
    uint8_t *to = put_number(encoder->bytes.items + encoder->bytes.count, *rank);
    if (is_new) {
        to = mempcpy(to, string, length);
        *to++ = '\0';
    }
    encoder->bytes.count = (size_t)(to - encoder->bytes.items);
    return true;
}

bool column_encode(struct column_encoder *encoder, const struct schema_column *column,
                   struct column_rows rows)
{
    rows.first += column->offset;
    if (!is_string(column))
        return encode_numbers(encoder, column, rows);
    struct map ranks = {0};
    bool done = true;
    for (uint32_t i = 0; done && i < rows.count; i++)
        done = encode_string(encoder, &ranks, *(const char **)(rows.first + i * rows.row_bytes));
    map_free(&ranks);
    return done;
}

/* NULL if the bytes end first, or the number is too long. */
static inline const uint8_t *get_number(const uint8_t *from, const uint8_t *end, uint64_t *number)
{
    if (__builtin_expect(from < end && *from < MORE_BIT, true)) {
        *number = *from;
        return from + 1;
    }
    uint64_t value = 0;
    for (unsigned shift = 0; from < end && shift < 64; shift += DIGIT_BITS) {
        value |= (uint64_t)(*from & (MORE_BIT - 1)) << shift;
        if (*from++ < MORE_BIT) {
            *number = value;
            return from;
        }
    }
    return NULL;
}

static const uint8_t *get_numbers(const uint8_t *from, const uint8_t *end, uint64_t *values,
                                  uint32_t count, unsigned shift)
{
#pragma GCC unroll 4
    for (uint32_t i = 0; i < count; i++) {
        uint64_t number;
        if (!(from = get_number(from, end, &number)))
            return NULL;
        values[i] = number << shift;
    }
    return from;
}

static bool starts_with_zeroes(const uint8_t *from, const uint8_t *end, uint32_t count)
{
    return count && end - from >= count && !*from && memcmp(from, from + 1, count - 1) == 0;
}

static int decode_numbers(struct column_decoder *decoder, const struct schema_column *column,
                          struct column_rows cells)
{
    uint64_t shift;
    const uint8_t *from = get_number(decoder->next, decoder->end, &shift);
    if (!from || shift >= 64)
        return -EBADMSG;
    if (column->coding != FINISHED_BACKWARD &&
        starts_with_zeroes(from, decoder->end, cells.count)) {
        decoder->next = from + cells.count;
        return 0;
    }
    decoder->next = get_numbers(from, decoder->end, decoder->values, cells.count, (unsigned)shift);
    if (!decoder->next)
        return -EBADMSG;
    uint64_t most = column->bytes == 8 ? UINT64_MAX : column->bytes == 4 ? UINT32_MAX : true;
    return FOR_COLUMN(scatter, decoder->values, cells, column) <= most ? 0 : -EBADMSG;
}

static int decode_new_string(struct column_decoder *decoder, const char **string)
{
    const char *start = (const char *)decoder->next;
    size_t room = (size_t)(decoder->end - decoder->next), length = strnlen(start, room);
    if (length == room || length > LIMIT_STRING_BYTES)
        return -EBADMSG;
    decoder->next += length + 1;
    *string = string_pool_add_bytes(decoder->strings, start, length);
    return *string ? 0 : -ENOMEM;
}

static int decode_strings(struct column_decoder *decoder, const struct schema_column *column,
                          struct column_rows cells)
{
    const char *none = NULL;
    if (column->coding == FINISHED_STRING && !(none = string_pool_add(decoder->strings, "")))
        return -ENOMEM;
    uint64_t distinct = 0, rank;
    for (uint32_t i = 0; i < cells.count; i++) {
        const char **cell = (const char **)(cells.first + i * cells.row_bytes);
        if (!(decoder->next = get_number(decoder->next, decoder->end, &rank)) ||
            rank > distinct + 1)
            return -EBADMSG;
        if (rank <= distinct) {
            *cell = rank ? (const char *)(uintptr_t)decoder->values[rank - 1] : none;
            continue;
        }
        int result = decode_new_string(decoder, cell);
        if (result)
            return result;
        decoder->values[distinct++] = (uintptr_t)*cell;
    }
    return 0;
}

int column_decode(struct column_decoder *decoder, const struct schema_column *column,
                  struct column_rows rows)
{
    rows.first += column->offset;
    return is_string(column) ? decode_strings(decoder, column, rows)
                             : decode_numbers(decoder, column, rows);
}
