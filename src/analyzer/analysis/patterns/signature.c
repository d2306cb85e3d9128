#include "analyzer/analysis/patterns/signature.h"

#include "analyzer/util/strings.h"

#include <string.h>

static bool is_word_character(char character)
{
    return character == '_' || (character >= '0' && character <= '9') ||
           (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z');
}

static bool is_opening(char character)
{
    return character == '<' || character == '(' || character == '[' || character == '{';
}

const char *signature_skip_operator(const char *function, const char *cursor)
{
    if (*cursor != 'o' || !starts_with(cursor, "operator") ||
        (cursor > function && is_word_character(cursor[-1])))
        return NULL;
    cursor += strlen("operator");
    if (is_word_character(*cursor) || *cursor == ':')
        return NULL;
    if (starts_with(cursor, "()") || starts_with(cursor, "[]"))
        return cursor + 2;
    /* "operator==<int>" has no space before its arguments, as "operator< <int>" has. */
    const char *symbols = *cursor == '<' ? "<=>" : ">=!+-*/%&|^~,";
    return cursor + strspn(cursor, symbols);
}

const char *signature_skip_brackets(const char *open)
{
    /* Within other brackets an angle may be a comparison, so angles count only outside them. */
    size_t angles = 0;
    size_t others = 0;
    const char *cursor = open;
    do {
        const char *after_operator = signature_skip_operator(open, cursor);
        if (after_operator) {
            cursor = after_operator;
            continue;
        }
        char character = *cursor++;
        if (character == '<')
            angles += !others;
        else if (character == '>')
            angles -= !others && angles && cursor[-2] != '-';
        else if (is_opening(character))
            others++;
        else if (character == ')' || character == ']' || character == '}')
            others -= others > 0;
    } while (*cursor && (angles || others));
    return cursor;
}

const char *signature_find_trait(const char *open)
{
    for (const char *cursor = open + 1; *cursor && *cursor != '>';) {
        if (starts_with(cursor, " as "))
            return cursor;
        if (is_opening(*cursor))
            cursor = signature_skip_brackets(cursor);
        else
            cursor += starts_with(cursor, "->") ? 2 : 1;
    }
    return NULL;
}

static const char *skip_qualifiers(const char *cursor)
{
    while (starts_with(cursor, " const") || starts_with(cursor, " volatile") ||
           starts_with(cursor, " &"))
        cursor += 1 + strcspn(cursor + 1, " :");
    return cursor;
}

struct signature signature_parse(const char *function)
{
    struct signature signature = {function, strlen(function), false};
    const char *start = function;
    bool in_operator = false; /* "operator new" and "operator unsigned int" hold spaces. */
    for (const char *cursor = function; *cursor;) {
        const char *after_operator = signature_skip_operator(function, cursor);
        if (after_operator) {
            in_operator = true;
            cursor = after_operator;
        } else if (*cursor == '(') {
            const char *open = cursor;
            cursor = skip_qualifiers(signature_skip_brackets(open));
            if (open > start && (!*cursor || starts_with(cursor, " [")))
                signature = (struct signature){start, open - start, true};
        } else if (is_opening(*cursor)) {
            cursor = signature_skip_brackets(cursor);
        } else if (*cursor++ == ' ' && !in_operator) {
            start = cursor;
        }
    }
    return signature;
}

char *signature_drop_arguments(char *name)
{
    char *end = name;
    for (const char *cursor = name; *cursor;) {
        const char *after_operator = signature_skip_operator(cursor, cursor);
        if (after_operator) {
            while (cursor < after_operator)
                *end++ = *cursor++;
        } else if (*cursor == '<' || starts_with(cursor, "[abi:")) {
            cursor = signature_skip_brackets(cursor);
        } else {
            *end++ = *cursor++;
        }
    }
    *end = '\0';
    return name;
}
