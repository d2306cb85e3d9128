/* Reads numbers from a range of bytes that cannot be trusted. A read past the end gives 0 and sets
 * `failed`, which stays set, so a parser only has to check once, at its end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    uintptr_t at, end;
    bool failed;
};

static inline struct cursor cursor_over(const void *start, size_t bytes)
{
    return (struct cursor){.at = (uintptr_t)start, .end = (uintptr_t)start + bytes};
}

static inline bool cursor_has_more(const struct cursor *cursor)
{
    return !cursor->failed && cursor->at < cursor->end;
}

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

/* Reads a little-endian number of up to 8 bytes. */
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
    if (__builtin_expect(cursor_has_more(cursor), true))
        return *(const uint8_t *)cursor->at++;
    cursor->failed = true;
    return 0;
}

/* Reads a LEB128 number. A signed one comes in two's complement, so that sums and products wrap. */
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

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    /* Most numbers take one byte, and a large profile has tens of millions of them. */
    if (__builtin_expect(cursor_has_more(cursor) && *(const uint8_t *)cursor->at < 0x80, true))
        return cursor_byte(cursor);
    return cursor_leb(cursor, false);
}

static inline uint64_t cursor_sleb(struct cursor *cursor)
{
    return cursor_leb(cursor, true);
}
