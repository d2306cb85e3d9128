#include "analyzer/report/common/escape.h"

#include <stdlib.h>
#include <string.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

enum { INVALID = -1 };

struct character {
    int32_t code; /* Or INVALID, and then it is one byte. */
    size_t bytes;
};

/* The C library's decoder follows the locale, which a library must not set. */
static struct character decode(const char *string)
{
    static const int32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const struct character invalid = {INVALID, 1};
    unsigned char lead = *string;
    if (lead < 0x80)
        return (struct character){lead, 1};
    if (lead < 0xc0 || lead >= 0xf8)
        return invalid;
    size_t bytes = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    int32_t code = lead & (0x7f >> bytes);
    for (size_t i = 1; i < bytes; i++) {
        if ((string[i] & 0xc0) != 0x80)
            return invalid;
        code = code << 6 | (string[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least_code[bytes] || code > 0x10ffff || is_surrogate
               ? invalid
               : (struct character){code, bytes};
}

static bool is_control_or_invalid(int32_t code)
{
    return code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* Adds one character whole or not at all, and returns the bytes that it took in the string. */
static size_t add_terminal_character(struct text *text, const char *string)
{
    struct character character = decode(string);
    char escaped[5];
    bool is_escaped = is_control_or_invalid(character.code);
    if (is_escaped)
        snprintf(escaped, sizeof escaped, "\\x%02x", (unsigned char)*string);
    size_t bytes = is_escaped ? strlen(escaped) : character.bytes;
    if (text->length + bytes < text->capacity)
        text_add_bytes(text, is_escaped ? escaped : string, bytes);
    else
        text->overflowed = true;
    return is_escaped ? 1 : bytes;
}

void escape_add_terminal(struct text *text, const char *string)
{
    while (*string && !text->overflowed)
        string += add_terminal_character(text, string);
}

void escape_write_terminal(FILE *stream, const char *string)
{
    while (*string) {
        char buffer[8];
        struct text text = TEXT_IN(buffer);
        string += add_terminal_character(&text, string);
        fputs(buffer, stream);
    }
}

char *escape_to_utf8(const char *string)
{
    char *result = malloc(strlen(string) * strlen(REPLACEMENT_CHARACTER) + 1);
    if (!result)
        return NULL;
    char *end = result;
    while (*string) {
        struct character character = decode(string);
        end = character.code == INVALID ? stpcpy(end, REPLACEMENT_CHARACTER)
                                        : mempcpy(end, string, character.bytes);
        string += character.bytes;
    }
    *end = '\0';
    return result;
}

/* Within a script element, only "</" and "<!" mean anything to HTML. */
static bool needs_json_escape(const char *string, int32_t code)
{
    return is_control_or_invalid(code) || code == '"' || code == '\\' ||
           (code == '<' && (string[1] == '/' || string[1] == '!'));
}

void escape_write_json(FILE *stream, const char *string)
{
    if (!string) {
        fputs("null", stream);
        return;
    }
    fputc('"', stream);
    const char *plain = string;
    while (*string) {
        struct character character = decode(string);
        if (needs_json_escape(string, character.code)) {
            fwrite(plain, 1, string - plain, stream);
            plain = string + character.bytes;
            if (character.code == '"' || character.code == '\\')
                fprintf(stream, "\\%c", character.code);
            else
                fprintf(stream, "\\u%04x", character.code == INVALID ? 0xfffd : character.code);
        }
        string += character.bytes;
    }
    fwrite(plain, 1, string - plain, stream);
    fputc('"', stream);
}

/* Knows only the large blocks of combining and wide characters. A mistake merely shifts a column.
 */
static size_t columns_of(int32_t code)
{
    if ((code >= 0x300 && code <= 0x36f) || (code >= 0x200b && code <= 0x200d))
        return 0;
    bool is_wide = (code >= 0x2e80 && code <= 0xd7a3) || (code >= 0xff01 && code <= 0xff60) ||
                   (code >= 0x1f300 && code <= 0x3ffff);
    return is_wide ? 2 : 1;
}

size_t escape_columns(const char *string)
{
    size_t columns = 0;
    while (*string) {
        struct character character = decode(string);
        columns += columns_of(character.code);
        string += character.bytes;
    }
    return columns;
}

size_t escape_bytes_within(const char *string, size_t columns)
{
    size_t bytes = 0;
    while (string[bytes]) {
        struct character character = decode(string + bytes);
        if (columns_of(character.code) > columns)
            break;
        columns -= columns_of(character.code);
        bytes += character.bytes;
    }
    return bytes;
}
