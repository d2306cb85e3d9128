#include "cli/terminal/messages.h"

#include "analyzer/report/common/escape.h"
#include "cli/terminal/progress.h"

#include <stdarg.h>
#include <stdio.h>

static void print_line(const char *prefix, const char *format, va_list values)
{
    char message[MESSAGE_BYTES], buffer[MESSAGE_BYTES];
    vsnprintf(message, sizeof message, format, values);
    struct text printable = TEXT_IN(buffer);
    escape_add_terminal(&printable, message);
    flockfile(stderr);
    progress_erase();
    fprintf(stderr, "%s%s\n", prefix, printable.data);
    funlockfile(stderr);
}

#define DEFINE_PRINTER(name, prefix)                                                               \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        print_line(prefix, format, values);                                                        \
        va_end(values);                                                                            \
    }

DEFINE_PRINTER(print_error, "heaptally: ")
DEFINE_PRINTER(print_note, "heaptally: ")
DEFINE_PRINTER(print_warning, "heaptally: warning: ")
DEFINE_PRINTER(print_hint, "  ")

int fail(const struct error *error)
{
    print_error("%s", error->message);
    return STATUS_ERROR;
}
