/* Decodes UTF-8, and makes foreign text safe for a terminal. Both halves of heaptally print names
 * from the user's program, which may hold any bytes. */
#pragma once

#include "shared/base/text.h"

enum { UTF8_INVALID = -1 };

struct character {
    int32_t code; /* Or UTF8_INVALID, and then it is one byte. */
    size_t bytes;
};

struct character utf8_decode(const char *string);

/* True for control characters, for marks that reorder text, and for UTF8_INVALID. */
bool utf8_is_control_or_invalid(int32_t code);

/* Adds the string's first character whole or not at all, and returns the bytes that it took there.
 * A byte that would steer the text becomes \xNN. */
size_t utf8_add_printable_character(struct text *text, const char *string);
