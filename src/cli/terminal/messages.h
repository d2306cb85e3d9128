/* Everything that is not a result: one line on stderr for each call. Control characters are
 * replaced, so the values may be anyone's names. */
#pragma once

#include "analyzer/util/error.h"

enum { MESSAGE_BYTES = 8192 };

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* "heaptally: ..." */
void print_error(const char *format, ...) PRINTF_LIKE;
void print_note(const char *format, ...) PRINTF_LIKE;
/* "heaptally: warning: ..." */
void print_warning(const char *format, ...) PRINTF_LIKE;
/* A further line under one of the above. */
void print_hint(const char *format, ...) PRINTF_LIKE;

/* Prints the error and returns STATUS_ERROR. */
int fail(const struct error *error);
