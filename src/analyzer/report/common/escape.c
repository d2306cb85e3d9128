#include "analyzer/report/common/escape.h"

#include "shared/base/utf8.h"

#include <stdlib.h>
#include <string.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

void escape_add_terminal(struct text *text, const char *string)
{
    text_add_printable(text, string);
}

void escape_write_terminal(FILE *stream, const char *string)
{
    while (*string) {
        char buffer[8];
        struct text text = TEXT_IN(buffer);
        string += utf8_add_printable_character(&text, string);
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
        struct character character = utf8_decode(string);
        end = character.code == UTF8_INVALID ? stpcpy(end, REPLACEMENT_CHARACTER)
                                             : mempcpy(end, string, character.bytes);
        string += character.bytes;
    }
    *end = '\0';
    return result;
}

/* Within a script element, only "</" and "<!" mean anything to HTML. */
static bool needs_json_escape(const char *string, int32_t code)
{
    return utf8_is_control_or_invalid(code) || code == '"' || code == '\\' ||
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
        struct character character = utf8_decode(string);
        if (needs_json_escape(string, character.code)) {
            fwrite(plain, 1, string - plain, stream);
            plain = string + character.bytes;
            if (character.code == '"' || character.code == '\\')
                fprintf(stream, "\\%c", character.code);
            else
                fprintf(stream, "\\u%04x",
                        character.code == UTF8_INVALID ? 0xfffd : character.code);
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
        struct character character = utf8_decode(string);
        columns += columns_of(character.code);
        string += character.bytes;
    }
    return columns;
}

size_t escape_bytes_within(const char *string, size_t columns)
{
    size_t bytes = 0;
    while (string[bytes]) {
        struct character character = utf8_decode(string + bytes);
        if (columns_of(character.code) > columns)
            break;
        columns -= columns_of(character.code);
        bytes += character.bytes;
    }
    return bytes;
}
