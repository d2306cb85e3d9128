#include "analyzer/analysis/suppress/mangled_glob.h"

#include "analyzer/util/strings.h"

#include <ctype.h>
#include <stdint.h>

#define RUST_HASH_START "17h"

/* An identifier follows its length. A wildcard may cut it short. Returns where it ends. */
static const char *add_identifier(struct text *glob, const char *cursor)
{
    uint64_t length = 0;
    if (!text_scan_number(&cursor, 10, &length))
        return cursor + strlen(cursor);
    size_t given = strcspn(cursor, "*");
    if (given < length) {
        text_add_bytes(glob, cursor, given);
        return cursor + given;
    }
    if (starts_with(cursor, "_GLOBAL__N"))
        text_add(glob, "(anonymous namespace)");
    else
        text_add_bytes(glob, cursor, length);
    text_add(glob, "::");
    return cursor + length;
}

/* After a wildcard comes either the end of template arguments and another identifier, or a piece of
 * a name without its length. */
static const char *add_after_wildcard(struct text *glob, const char *cursor)
{
    text_add(glob, "*");
    cursor += strspn(cursor, "*");
    if (isdigit((unsigned char)cursor[strspn(cursor, "E")]))
        return cursor + strspn(cursor, "E");
    size_t length = *cursor == 'E' ? 0 : strcspn(cursor, "*");
    text_add_bytes(glob, cursor, length);
    return cursor + length;
}

bool mangled_glob_add(struct text *glob, const char *pattern)
{
    const char *cursor = pattern;
    if (starts_with(cursor, "_Z"))
        cursor += strlen("_Z") + strspn(cursor + strlen("_Z"), "NLKVRO");
    else if (*cursor != '*' || !isdigit((unsigned char)cursor[1]))
        return false;
    if (starts_with(cursor, "St")) {
        text_add(glob, "std::");
        cursor += strlen("St");
    }
    while (*cursor && *cursor != 'E' && !starts_with(cursor, RUST_HASH_START)) {
        if (isdigit((unsigned char)*cursor)) {
            cursor = add_identifier(glob, cursor);
        } else if (*cursor == '*') {
            cursor = add_after_wildcard(glob, cursor + 1);
        } else if (*cursor == 'I') {
            cursor += strcspn(cursor, "*"); /* Template arguments. */
        } else if (*cursor == 'L') {
            cursor++; /* A static function. */
        } else {
            /* Within a nested name, these are a constructor, a destructor or an operator. After a
             * plain name, they are its parameters. */
            if (starts_with(pattern, "_ZN") && *cursor != 'B')
                text_add(glob, *cursor == 'C' ? "*" : *cursor == 'D' ? "~*" : "operator*");
            break;
        }
    }
    return glob->data[strspn(glob->data, "*")] != '\0' && !starts_with(glob->data, "operator*");
}
