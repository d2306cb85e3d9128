/* cli/terminal is how the command talks to its user: messages, the progress line, Ctrl-C and the
 * exit status. It may use the analyzer's utilities and escaping, and nothing else of the CLI.
 *
 * Each function here prints one line on stderr. Control characters are replaced, so the arguments
 * may safely hold names from the profiled program. */
#pragma once

#include "analyzer/util/error.h"
#include "cli/terminal/status.h"

enum { MESSAGE_BYTES = 8192 };

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* "heaptally: ..." */
void print_error(const char *format, ...) PRINTF_LIKE;
void print_note(const char *format, ...) PRINTF_LIKE;
/* "heaptally: warning: ..." */
void print_warning(const char *format, ...) PRINTF_LIKE;
/* Prints an indented line that continues the previous message. */
void print_hint(const char *format, ...) PRINTF_LIKE;

/* Prints the error and returns STATUS_ERROR. */
int fail(const struct error *error);
