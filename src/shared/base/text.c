#include "shared/base/text.h"

#include <string.h>

struct text text_in(char *buffer, size_t capacity)
{
    buffer[0] = '\0';
    return (struct text){.data = buffer, .capacity = capacity};
}

void text_add_bytes(struct text *text, const char *bytes, size_t count)
{
    size_t room = text->capacity - 1 - text->length;
    if (count > room) {
        count = room;
        text->overflowed = true;
    }
    memcpy(text->data + text->length, bytes, count);
    text->length += count;
    text->data[text->length] = '\0';
}

void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

static void add_number(struct text *text, uint64_t value, unsigned base)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = "0123456789abcdef"[value % base];
        value /= base;
    } while (value);
    text_add_bytes(text, digits + first, sizeof digits - first);
}

void text_add_decimal(struct text *text, uint64_t value)
{
    add_number(text, value, 10);
}

void text_add_hex(struct text *text, uint64_t value)
{
    add_number(text, value, 16);
}

void text_cut(struct text *text, size_t length)
{
    text->length = length;
    text->data[length] = '\0';
}

static unsigned digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return (unsigned)(digit - '0');
    if (digit >= 'a' && digit <= 'f')
        return (unsigned)(digit - 'a' + 10);
    return 16;
}

bool text_scan_number(const char **cursor, unsigned base, uint64_t *value)
{
    const char *start = *cursor;
    *value = 0;
    for (; digit_value(**cursor) < base; ++*cursor) {
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit_value(**cursor), value))
            return false;
    }
    return *cursor != start;
}
