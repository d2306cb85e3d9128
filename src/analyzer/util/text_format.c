#include "analyzer/util/text_format.h"

#include <stdio.h>
#include <string.h>

void text_add_format_list(struct text *text, const char *format, va_list arguments)
{
    size_t room = text->capacity - text->length;
    int length = vsnprintf(text->data + text->length, room, format, arguments);
    text->overflowed |= length < 0 || (size_t)length >= room;
    text->length += strlen(text->data + text->length);
}

void text_add_format(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_format_list(text, format, arguments);
    va_end(arguments);
}
