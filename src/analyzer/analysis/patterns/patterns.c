#include "analyzer/analysis/patterns/patterns.h"

#include "analyzer/analysis/patterns/short_name.h"
#include "analyzer/analysis/patterns/signature.h"
#include "analyzer/util/strings.h"
#include "shared/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <iconv.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_FILE_BYTES = 4 << 20 };

#define SPACES " \t\r\n"
#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"

static const struct {
    const char *word;
    enum pattern_subject subject;
} prefixes[] = {{"module", PATTERN_MODULE}, {"file", PATTERN_FILE}};

/* Moves *glob past a prefix such as "module:". Returns false for an unknown prefix in lower case,
 * which is probably a typo. JIT compilers start names with capitalized ones, such as
 * "LazyCompile:", and a cut may split a "::". */
static bool take_prefix(const char **glob, enum pattern_subject *subject)
{
    char word[16] = "";
    size_t length = strspn(*glob, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ ");
    *subject = PATTERN_FUNCTION;
    if (!length || length >= sizeof word || (*glob)[length] != ':' || (*glob)[length + 1] == ':')
        return true;
    memcpy(word, *glob, length);
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (units_is_word(word, prefixes[i].word)) {
            *subject = prefixes[i].subject;
            *glob += length + 1 + strspn(*glob + length + 1, SPACES);
            return true;
        }
    }
    return isupper((unsigned char)*word) || strstr(*glob, ELLIPSIS);
}

/* A glob for the names that a report could have printed as this text. Each cut matches anything,
 * each \xNN is a byte, and all else is literal. "<…>" is no cut: short names hold it themselves. */
static char *glob_of_printed_name(const char *text)
{
    char *glob = malloc(2 * strlen(text) + 1), *end = glob;
    if (!glob)
        return NULL;
    for (const char *cursor = text; *cursor;) {
        if (starts_with(cursor, "<" ELLIPSIS ">")) {
            end = stpcpy(end, "<" ELLIPSIS ">");
            cursor += strlen("<" ELLIPSIS ">");
        } else if (starts_with(cursor, ELLIPSIS)) {
            *end++ = '*';
            cursor += strlen(ELLIPSIS);
        } else if (starts_with(cursor, "\\x") && isxdigit((unsigned char)cursor[2]) &&
                   isxdigit((unsigned char)cursor[3])) {
            *end++ = '\\';
            *end++ = (char)strtol((char[]){cursor[2], cursor[3], '\0'}, NULL, 16);
            cursor += strlen("\\xNN");
        } else {
            if (strchr("*?[\\", *cursor))
                *end++ = '\\';
            *end++ = *cursor++;
        }
    }
    *end = '\0';
    return glob;
}

static bool has_unclosed_bracket(const char *glob)
{
    const char *open = strrchr(glob, '[');
    return open && !strchr(open, ']') && (open == glob || open[-1] != '\\');
}

int patterns_add(struct patterns *patterns, const char *pattern, struct error *error)
{
    enum pattern_subject subject;
    const char *glob = pattern + strspn(pattern, SPACES);
    if (!take_prefix(&glob, &subject))
        return error_set(error, EINVAL,
                         "the pattern '%s' has an unknown prefix; use module:, file:, or none "
                         "for a function",
                         pattern);
    size_t length = strlen(glob);
    while (length && strchr(SPACES, glob[length - 1]))
        length--;
    if (!length)
        return error_set(error, EINVAL, "the pattern '%s' is empty; give a name or a glob",
                         pattern);
    if (has_unclosed_bracket(glob) && !strstr(glob, ELLIPSIS))
        return error_set(error, EINVAL,
                         "the pattern '%s' opens a [ and never closes it; write \\[ for the "
                         "bracket itself",
                         pattern);
    struct pattern *items = reallocarray(patterns->items, patterns->count + 1, sizeof *items);
    if (!items)
        return error_no_memory(error);
    patterns->items = items;
    struct pattern *added = &items[patterns->count++];
    *added = (struct pattern){.subject = subject, .glob = strndup(glob, length)};
    added->printed_glob = added->glob ? glob_of_printed_name(added->glob) : NULL;
    patterns->has_cut_names |= strstr(glob, ELLIPSIS) != NULL;
    return added->printed_glob ? 0 : error_no_memory(error);
}

/* C++ and Rust names hold # too, as in "{lambda()#1}", but never after a space. */
static void cut_comment(char *line)
{
    char *mark = strchr(line, '#');
    while (mark && mark != line && mark[-1] != ' ' && mark[-1] != '\t')
        mark = strchr(mark + 1, '#');
    if (mark)
        *mark = '\0';
}

static int add_line(struct patterns *patterns, char *line, struct error *error)
{
    if (starts_with(line, UTF8_BYTE_ORDER_MARK))
        line += strlen(UTF8_BYTE_ORDER_MARK);
    cut_comment(line);
    return line[strspn(line, SPACES)] ? patterns_add(patterns, line, error) : 0;
}

/* text[bytes] is NUL. */
static int add_lines(struct patterns *patterns, char *text, size_t bytes, const char *path,
                     struct error *error)
{
    const char *end = text + bytes;
    for (unsigned number = 1; text < end; number++) {
        char *line_end = text + strcspn(text, "\r\n");
        if (!*line_end && line_end < end)
            return error_set(error, EINVAL,
                             "%s:%u: this line holds a NUL byte; give a text file with one "
                             "pattern a line",
                             path, number);
        char *next = line_end + (starts_with(line_end, "\r\n") ? 2 : 1);
        *line_end = '\0';
        struct error cause;
        int status = add_line(patterns, text, &cause);
        if (status < 0)
            return error_set(error, -status, "%s:%u: %s", path, number, cause.message);
        text = next;
    }
    return 0;
}

/* Windows tools save UTF-16 with a byte-order mark. Leaves other text, and invalid text, alone. */
static void convert_from_utf16(char **text, size_t *bytes)
{
    if (!starts_with(*text, "\xff\xfe") && !starts_with(*text, "\xfe\xff"))
        return;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return;
    size_t input_left = *bytes;
    size_t output_left = 2 * *bytes;
    char *converted = calloc(output_left + 1, 1);
    char *input = *text;
    char *output = converted;
    if (converted && iconv(converter, &input, &input_left, &output, &output_left) != (size_t)-1) {
        free(*text);
        *text = converted;
        *bytes = output - converted;
    } else {
        free(converted);
    }
    iconv_close(converter);
}

static int read_file(const char *path, char *text, size_t *bytes, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set_system(error, errno, "cannot open the pattern file %s", path);
    *bytes = fread(text, 1, MAX_FILE_BYTES, file);
    int status = 0;
    if (ferror(file))
        status = error_set_system(error, errno, "cannot read the pattern file %s", path);
    else if (*bytes == MAX_FILE_BYTES)
        status = error_set(error, EFBIG, "%s is too large for a pattern file; the limit is %d MiB",
                           path, MAX_FILE_BYTES >> 20);
    fclose(file);
    return status;
}

int patterns_add_file(struct patterns *patterns, const char *path, struct error *error)
{
    size_t bytes = 0;
    char *text = calloc(MAX_FILE_BYTES, 1);
    if (!text)
        return error_no_memory(error);
    int status = read_file(path, text, &bytes, error);
    if (status == 0) {
        convert_from_utf16(&text, &bytes);
        status = add_lines(patterns, text, bytes, path, error);
    }
    free(text);
    return status;
}

void patterns_free(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        free(patterns->items[i].glob);
        free(patterns->items[i].printed_glob);
    }
    free(patterns->items);
    *patterns = (struct patterns){0};
}

bool globs_match(const char *const *globs, const char *string)
{
    for (; *globs; globs++)
        if ((**globs == *string || **globs == '*') && fnmatch(*globs, string, 0) == 0)
            return true;
    return false;
}

/* Sets is_used for every pattern that matches, so it does not stop at the first. */
static bool matches_any(const struct patterns *patterns, enum pattern_subject subject,
                        const char *name, bool *is_used)
{
    bool any = false;
    for (size_t i = 0; i < patterns->count; i++) {
        const struct pattern *pattern = &patterns->items[i];
        if (pattern->subject == subject &&
            (fnmatch(pattern->glob, name, 0) == 0 || fnmatch(pattern->printed_glob, name, 0) == 0))
            any = is_used[i] = true;
    }
    return any;
}

/* Removes template arguments and ABI tags, in place. */
static char *drop_arguments(char *name)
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

/* Tries the name without its return type, then without its parameters and template arguments. */
static bool matches_signature(const struct patterns *patterns, const char *function, bool *is_used)
{
    struct signature signature = signature_parse(function);
    char *bare = signature.has_parameters ? strndup(signature.name, signature.name_length) : NULL;
    if (!bare)
        return false;
    bool any = matches_any(patterns, PATTERN_FUNCTION, signature.name, is_used);
    any |= matches_any(patterns, PATTERN_FUNCTION, bare, is_used);
    any |= matches_any(patterns, PATTERN_FUNCTION, drop_arguments(bare), is_used);
    free(bare);
    return any;
}

/* Tries each form in which reports print the name, and then that without template arguments. */
static bool matches_short_name(const struct patterns *patterns, const char *function, bool *is_used)
{
    char name[SHORT_NAME_BYTES];
    bool any = false;
    for (int depth = patterns->has_cut_names ? 0 : SHORT_NAME_MOST_DEPTH;
         depth <= SHORT_NAME_MOST_DEPTH; depth++) {
        struct text text = TEXT_IN(name);
        short_name_add(&text, function, depth);
        any |= matches_any(patterns, PATTERN_FUNCTION, name, is_used);
    }
    return matches_any(patterns, PATTERN_FUNCTION, drop_arguments(name), is_used) || any;
}

bool patterns_match(const struct patterns *patterns, enum pattern_subject subject, const char *name,
                    bool *is_used)
{
    bool any = matches_any(patterns, subject, name, is_used);
    if (subject == PATTERN_FUNCTION) {
        any |= matches_signature(patterns, name, is_used);
        return matches_short_name(patterns, name, is_used) || any;
    }
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        any |= matches_any(patterns, subject, slash + 1, is_used);
    return any;
}

bool patterns_match_address(const struct patterns *patterns, const char *module, uint64_t address,
                            bool *is_used)
{
    char name[NAME_MAX + sizeof "+0xffffffffffffffff"];
    snprintf(name, sizeof name, "%s%s0x%" PRIx64, module ? base_name(module) : "",
             module ? "+" : "", address);
    bool any = false;
    for (size_t i = 0; i < patterns->count; i++)
        if (patterns->items[i].subject == PATTERN_FUNCTION &&
            fnmatch(patterns->items[i].printed_glob, name, 0) == 0)
            any = is_used[i] = true;
    return any;
}

const char *pattern_prefix(const struct pattern *pattern)
{
    return pattern->subject == PATTERN_MODULE ? "module:"
           : pattern->subject == PATTERN_FILE ? "file:"
                                              : "";
}
