/* printf for a struct text. The runtime cannot use printf, so this is not in shared/base/text.h. */
#pragma once

#include "shared/base/text.h"

#include <stdarg.h>

void text_add_format(struct text *text, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void text_add_format_list(struct text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
