/* Reads the encoded pointers of .eh_frame (DW_EH_PE_*) from a cursor. */
#pragma once

#include "shared/base/cursor.h"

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
