/* The runtime's messages on the host's standard error. Nothing here allocates. */
#pragma once

#include "shared/base/text.h"

#define LOG_PREFIX "heaptally: "

/* Notes which file is the standard error. A daemon may later reuse descriptor 2 for its data, and
 * then nothing is written. */
void log_open(void);

/* Writes the text unchanged. The text is dropped where writing would block or raise a signal. */
void log_write(const struct text *text);

/* One line: the message, then the description of error_code unless that is 0. */
void log_warning(const char *message, int error_code);
