/* This folder holds the small parts that both the runtime and the analyzer need: text, units,
 * options and parsers for /proc. It uses no other folder, and nothing in it allocates.
 *
 * This header builds a string in a fixed buffer, without allocating, locking or reading the locale.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* data always ends in NUL. What does not fit is dropped, and noted in overflowed. */
struct text {
    char *data;
    size_t capacity;
    size_t length;
    bool overflowed;
};

struct text text_in(char *buffer, size_t capacity);
#define TEXT_IN(array) text_in(array, sizeof(array))

void text_add(struct text *text, const char *string);
void text_add_bytes(struct text *text, const char *bytes, size_t count);
/* For foreign strings in messages: bytes that could steer a terminal become \xNN. See utf8.h. */
void text_add_printable(struct text *text, const char *string);
void text_add_decimal(struct text *text, uint64_t value);
void text_add_hex(struct text *text, uint64_t value);
void text_cut(struct text *text, size_t length);

/* Reads digits in base 10 or 16 and moves *cursor past them. False if none, or on overflow. */
bool text_scan_number(const char **cursor, unsigned base, uint64_t *value);
