#include "analyzer/report/common/names.h"

#include "analyzer/analysis/patterns/signature.h"
#include "analyzer/report/common/escape.h"
#include "analyzer/util/strings.h"

#define ELLIPSIS "…"

enum { WORK_BYTES = 4096, MOST_TEMPLATE_DEPTH = 3, RUST_HASH_DIGITS = 16 };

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
        if (starts_with(cursor, rewrites[i].noise)) {
            text_add(text, rewrites[i].replacement);
            return cursor + strlen(rewrites[i].noise);
        }
    }
    for (size_t i = 0; i < sizeof default_arguments / sizeof *default_arguments; i++)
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

/* Rust's "<Type as Trait>::method" reads better as "Type::method". */
static void add_bare_name(struct text *text, const char *function, int most_depth)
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

/* The string must have been escaped for a terminal. */
static void add_cut_in_middle(struct text *text, const char *string, size_t columns)
{
    size_t whole = escape_columns(string);
    if (whole <= columns || !columns) {
        escape_add_terminal(text, columns ? string : "");
        return;
    }
    size_t head = (columns - 1) / 2;
    size_t tail = columns - 1 - head;
    const char *end = string + escape_bytes_within(string, whole - tail);
    if (escape_columns(end) > tail)
        end += escape_bytes_within(end, 2);
    text_add_bytes(text, string, escape_bytes_within(string, head));
    text_add(text, ELLIPSIS);
    escape_add_terminal(text, end);
}

/* Drops what comes before each separator in turn, until the rest fits or `least` parts are left. */
static void add_tail(struct text *text, const char *string, const char *separator, size_t least,
                     size_t columns)
{
    const char *tail = string;
    size_t parts = 1;
    for (const char *at = string; *at && (at = strstr(at + 1, separator));)
        parts++;
    for (; parts > least && escape_columns(tail) + (tail > string) > columns; parts--)
        tail = strstr(tail + 1, separator);
    bool is_cut = tail > string && columns > 1;
    text_add(text, is_cut ? ELLIPSIS : "");
    add_cut_in_middle(text, tail, columns - is_cut);
}

void name_add_function(struct text *text, const char *function, size_t columns)
{
    char cleaned[WORK_BYTES], safe[WORK_BYTES];
    for (int depth = MOST_TEMPLATE_DEPTH; depth >= 0; depth--) {
        struct text cleaned_text = TEXT_IN(cleaned), safe_text = TEXT_IN(safe);
        add_bare_name(&cleaned_text, function, depth);
        escape_add_terminal(&safe_text, cleaned);
        if (escape_columns(safe) <= columns)
            break;
    }
    /* A lambda keeps the name of its function, because "{lambda}" alone identifies nothing. */
    add_tail(text, safe, "::", ends_with(safe, "}") ? 2 : 1, columns);
}

void name_add_path(struct text *text, const char *path, size_t columns)
{
    char safe[WORK_BYTES];
    struct text safe_text = TEXT_IN(safe);
    escape_add_terminal(&safe_text, path);
    add_tail(text, safe, "/", 1, columns);
}

void name_add_fitted(struct text *text, const char *string, size_t columns)
{
    char safe[WORK_BYTES];
    struct text safe_text = TEXT_IN(safe);
    escape_add_terminal(&safe_text, string);
    add_cut_in_middle(text, safe, columns);
}

/* The base name of a path, and a suffix that is never cut. */
static void add_with_suffix(struct text *text, const char *path, const char *suffix, size_t columns)
{
    name_add_fitted(text, base_name(path), columns > strlen(suffix) ? columns - strlen(suffix) : 0);
    text_add(text, suffix);
}

void name_add_location(struct text *text, const struct analysis *analysis, uint32_t location,
                       size_t columns)
{
    const struct analysis_location *found = &analysis->locations[location];
    if (!location || found->function) {
        name_add_function(text, location ? found->function : "(no frames)", columns);
        return;
    }
    const char *module = analysis->modules[found->module].path;
    char offset[24];
    struct text offset_text = TEXT_IN(offset);
    text_add(&offset_text, module ? "+0x" : "0x");
    text_add_hex(&offset_text, found->address);
    add_with_suffix(text, module ? module : "", offset, columns);
}

void name_add_place(struct text *text, const struct analysis *analysis, uint32_t location,
                    size_t columns)
{
    const struct analysis_location *found = &analysis->locations[location];
    const char *module = analysis->modules[found->module].path;
    char line[16];
    struct text line_text = TEXT_IN(line);
    if (found->file && found->line) {
        text_add(&line_text, ":");
        text_add_decimal(&line_text, found->line);
    }
    if (found->file || (module && found->function))
        add_with_suffix(text, found->file ? found->file : module, line, columns);
}

static void add_argument(struct text *text, const char *argument)
{
    if (*argument && !strpbrk(argument, " \t\n\"'\\$`&|;<>()*?[]{}#!")) {
        text_add(text, argument);
        return;
    }
    text_add(text, "'");
    for (; *argument; argument++) {
        if (*argument == '\'')
            text_add(text, "'\\''");
        else
            text_add_bytes(text, argument, 1);
    }
    text_add(text, "'");
}

void name_add_command(struct text *text, const char *const *arguments, size_t count, size_t columns)
{
    char line[WORK_BYTES];
    struct text line_text = TEXT_IN(line);
    for (size_t i = 0; i < count; i++) {
        text_add(&line_text, i ? " " : "");
        add_argument(&line_text, arguments[i]);
    }
    name_add_fitted(text, line, columns);
}
