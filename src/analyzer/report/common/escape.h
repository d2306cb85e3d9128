/* Names come from the user's program, and may hold any bytes. These functions keep such names from
 * being taken for markup or commands. */
#pragma once

#include "shared/base/text.h"

#include <stdio.h>

/* Valid UTF-8 that cannot control a terminal: control characters, marks that reorder text and
 * invalid bytes become \xNN. */
void escape_add_terminal(struct text *text, const char *string);
void escape_write_terminal(FILE *stream, const char *string);

/* Valid UTF-8 and otherwise unchanged: each invalid byte becomes U+FFFD. The caller frees the
 * result, which is NULL without memory. */
char *escape_to_utf8(const char *string);

/* A JSON string with its quotes, or null for NULL. Invalid bytes become U+FFFD. It is also safe
 * within an HTML script element. */
void escape_write_json(FILE *stream, const char *string);

/* The terminal columns that valid UTF-8 takes. */
size_t escape_columns(const char *string);
/* The length of the longest start of the string that fits in so many columns. */
size_t escape_bytes_within(const char *string, size_t columns);
