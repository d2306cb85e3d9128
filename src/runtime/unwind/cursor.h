/* Reads DWARF's encodings from a range of memory. A read past the end gives 0 and sets `failed`,
 * which stays set, so a parser checks once at its end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    uintptr_t at, end;
    bool failed;
};

enum pointer_encoding {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_TYPE_MASK = 0x0f,
    POINTER_FROM_HERE = 0x10,
    POINTER_FROM_HEADER = 0x30,
};

/* Moves past the next bytes, and returns a cursor over them. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t bytes)
{
    if (cursor->failed || bytes > cursor->end - cursor->at) {
        cursor->failed = true;
        return (struct cursor){.failed = true};
    }
    cursor->at += bytes;
    return (struct cursor){.at = cursor->at - bytes, .end = cursor->at};
}

static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t bytes)
{
    uint64_t value = 0;
    struct cursor field = cursor_take(cursor, bytes);
    if (field.at)
        memcpy(&value, (const void *)field.at, bytes);
    return value;
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        return is_signed && (byte & 0x40) && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
    cursor->failed = true;
    return 0;
}

/* Signed values are returned in two's complement, so that sums and products wrap. */
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb(cursor, false);
}

static inline uint64_t cursor_sleb(struct cursor *cursor)
{
    return cursor_leb(cursor, true);
}

/* The number that a pointer encoding stores, without its base. */
static inline uint64_t cursor_number(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & POINTER_TYPE_MASK) {
    case POINTER_NATIVE:
    case POINTER_U64:
    case POINTER_S64:
        return cursor_unsigned(cursor, 8);
    case POINTER_ULEB:
        return cursor_uleb(cursor);
    case POINTER_SLEB:
        return cursor_sleb(cursor);
    case POINTER_U16:
        return cursor_unsigned(cursor, 2);
    case POINTER_S16:
        return (uint64_t)(int16_t)cursor_unsigned(cursor, 2);
    case POINTER_U32:
        return cursor_unsigned(cursor, 4);
    case POINTER_S32:
        return (uint64_t)(int32_t)cursor_unsigned(cursor, 4);
    default:
        cursor->failed = true;
        return 0;
    }
}

static inline uintptr_t cursor_pointer(struct cursor *cursor, uint8_t encoding)
{
    unsigned relative_to = encoding & ~POINTER_TYPE_MASK;
    uintptr_t base = relative_to == POINTER_FROM_HERE ? cursor->at : 0;
    cursor->failed |= relative_to != 0 && relative_to != POINTER_FROM_HERE;
    return base + cursor_number(cursor, encoding);
}
