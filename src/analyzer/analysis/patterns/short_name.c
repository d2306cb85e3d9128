#include "analyzer/analysis/patterns/short_name.h"

#include "analyzer/analysis/patterns/signature.h"
#include "analyzer/util/strings.h"

enum { RUST_HASH_DIGITS = 16 };

static const struct {
    const char *noise, *replacement;
} rewrites[] = {
    {"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
     "std::string"},
    {"std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >",
     "std::string"},
    {"std::__cxx11::", "std::"},
    {"std::__1::", "std::"},
    {"(anonymous namespace)::", ""},
    {"[abi:cxx11]", ""},
    {"}::operator()", "}"},
    {"{{closure}}", "{closure}"},
    {", alloc::alloc::Global", ""},
    {",alloc::alloc::Global", ""},
    {" const::", "::"},
    {" >", ">"},
};

/* Template arguments that are nearly always the default. */
static const char *const default_arguments[] = {
    ", std::allocator<", ", std::__1::allocator<", ", std::char_traits<",    ", std::less<",
    ", std::hash<",      ", std::equal_to<",       ", std::default_delete<",
};

/* Returns where to go on if there is noise at the cursor, else NULL. */
static const char *rewrite_noise(struct text *text, const char *cursor)
{
    for (size_t i = 0; i < sizeof rewrites / sizeof *rewrites; i++) {
        if (*cursor == *rewrites[i].noise && starts_with(cursor, rewrites[i].noise)) {
            text_add(text, rewrites[i].replacement);
            return cursor + strlen(rewrites[i].noise);
        }
    }
    for (size_t i = 0; *cursor == ',' && i < sizeof default_arguments / sizeof *default_arguments;
         i++)
        if (starts_with(cursor, default_arguments[i]))
            return signature_skip_brackets(strchr(cursor, '<'));
    if (starts_with(cursor, "::h") && strlen(cursor + 3) == RUST_HASH_DIGITS &&
        strspn(cursor + 3, "0123456789abcdef") == RUST_HASH_DIGITS)
        return cursor + strlen(cursor);
    if (*cursor != '(')
        return NULL;
    /* The parameters of a lambda, or of the function that holds one. */
    const char *after = signature_skip_brackets(cursor);
    return *after == '#' || starts_with(after, "::") || starts_with(after, " const::") ? after
                                                                                       : NULL;
}

/* Template arguments that are nested deeper than most_depth are left out. */
static void add_cleaned(struct text *text, const char *start, const char *end, int most_depth)
{
    int depth = 0;
    for (const char *cursor = start; cursor < end && !text->overflowed;) {
        const char *next = rewrite_noise(text, cursor);
        if (next) {
            depth -= starts_with(cursor, " >");
        } else if ((next = signature_skip_operator(start, cursor))) {
            text_add_bytes(text, cursor, next - cursor);
        } else if (*cursor == '<' && depth >= most_depth) {
            text_add(text, "<" ELLIPSIS ">");
            next = signature_skip_brackets(cursor);
        } else {
            depth += (*cursor == '<') - (*cursor == '>' && depth > 0 && cursor[-1] != '-');
            text_add_bytes(text, cursor, 1);
            next = cursor + 1;
        }
        cursor = next;
    }
}

void short_name_add(struct text *text, const char *function, int most_depth)
{
    struct signature signature = signature_parse(function);
    const char *rest = signature.name;
    if (*rest == '<') {
        const char *after = signature_skip_brackets(rest);
        const char *trait = signature_find_trait(rest);
        if (starts_with(after, "::")) {
            add_cleaned(text, rest + 1, trait ? trait : after - 1, most_depth);
            rest = after;
        }
    }
    add_cleaned(text, rest, signature.name + signature.name_length, most_depth);
}
