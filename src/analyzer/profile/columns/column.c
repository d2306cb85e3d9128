#include "analyzer/profile/columns/column.h"

#include "analyzer/profile/model/limits.h"
#include "analyzer/util/map.h"
#include "shared/base/cursor.h"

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

static void get_numbers(struct cursor *input, uint64_t *values, uint32_t count, unsigned shift)
{
    struct cursor local = *input; /* The compiler can keep a local copy in registers. */
#pragma GCC unroll 4
    for (uint32_t i = 0; i < count; i++)
        values[i] = cursor_uleb(&local) << shift;
    *input = local;
}

static bool starts_with_zeroes(struct cursor input, uint32_t count)
{
    const uint8_t *from = (const uint8_t *)cursor_take(&input, count).at;
    return count && from && !*from && memcmp(from, from + 1, count - 1) == 0;
}

static int decode_numbers(struct column_decoder *decoder, struct cursor *input,
                          const struct schema_column *column, struct column_rows cells)
{
    uint64_t shift = cursor_uleb(input);
    if (shift >= 64)
        return -EBADMSG;
    if (column->coding != FINISHED_BACKWARD && starts_with_zeroes(*input, cells.count)) {
        cursor_take(input, cells.count);
        return 0;
    }
    get_numbers(input, decoder->values, cells.count, (unsigned)shift);
    if (input->failed)
        return -EBADMSG;
    uint64_t most = column->bytes == 8 ? UINT64_MAX : column->bytes == 4 ? UINT32_MAX : true;
    return FOR_COLUMN(scatter, decoder->values, cells, column) <= most ? 0 : -EBADMSG;
}

static int decode_new_string(struct column_decoder *decoder, struct cursor *input,
                             const char **string)
{
    const char *start = (const char *)input->at;
    size_t room = input->end - input->at, length = strnlen(start, room);
    if (length == room || length > LIMIT_STRING_BYTES)
        return -EBADMSG;
    cursor_take(input, length + 1);
    *string = string_pool_add_bytes(decoder->strings, start, length);
    return *string ? 0 : -ENOMEM;
}

static int decode_strings(struct column_decoder *decoder, struct cursor *input,
                          const struct schema_column *column, struct column_rows cells)
{
    const char *none = NULL;
    if (column->coding == FINISHED_STRING && !(none = string_pool_add(decoder->strings, "")))
        return -ENOMEM;
    uint64_t distinct = 0;
    for (uint32_t i = 0; i < cells.count; i++) {
        const char **cell = (const char **)(cells.first + i * cells.row_bytes);
        uint64_t rank = cursor_uleb(input);
        if (input->failed || rank > distinct + 1)
            return -EBADMSG;
        if (rank <= distinct) {
            *cell = rank ? (const char *)(uintptr_t)decoder->values[rank - 1] : none;
            continue;
        }
        int result = decode_new_string(decoder, input, cell);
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
    struct cursor input = cursor_over(decoder->next, (size_t)(decoder->end - decoder->next));
    int result = is_string(column) ? decode_strings(decoder, &input, column, rows)
                                   : decode_numbers(decoder, &input, column, rows);
    decoder->next = (const uint8_t *)input.at;
    return result;
}
