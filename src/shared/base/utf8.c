#include "shared/base/utf8.h"

/* The C library's decoder follows the locale, which a library must not set. */
struct character utf8_decode(const char *string)
{
    static const int32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const struct character invalid = {UTF8_INVALID, 1};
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

bool utf8_is_control_or_invalid(int32_t code)
{
    return code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

size_t utf8_add_printable_character(struct text *text, const char *string)
{
    struct character character = utf8_decode(string);
    static const char digits[] = "0123456789abcdef";
    unsigned char byte = (unsigned char)*string;
    const char escaped[] = {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
    bool is_escaped = utf8_is_control_or_invalid(character.code);
    size_t bytes = is_escaped ? sizeof escaped : character.bytes;
    if (text->length + bytes < text->capacity)
        text_add_bytes(text, is_escaped ? escaped : string, bytes);
    else
        text->overflowed = true;
    return is_escaped ? 1 : bytes;
}

void text_add_printable(struct text *text, const char *string)
{
    while (*string && !text->overflowed)
        string += utf8_add_printable_character(text, string);
}
