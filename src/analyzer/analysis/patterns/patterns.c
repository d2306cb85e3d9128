#include "analyzer/analysis/patterns/patterns.h"

#include "analyzer/analysis/patterns/signature.h"
#include "analyzer/util/strings.h"
#include "shared/base/units.h"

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

/* Moves *glob past a prefix such as "module:". False if it has one that is unknown. */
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
    return false;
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
    if (has_unclosed_bracket(glob))
        return error_set(error, EINVAL,
                         "the pattern '%s' opens a [ and never closes it; write \\[ for the "
                         "bracket itself",
                         pattern);
    struct pattern *items = reallocarray(patterns->items, patterns->count + 1, sizeof *items);
    if (!items)
        return error_no_memory(error);
    patterns->items = items;
    items[patterns->count] = (struct pattern){subject, strndup(glob, length)};
    if (!items[patterns->count].glob)
        return error_no_memory(error);
    patterns->count++;
    return 0;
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
    for (size_t i = 0; i < patterns->count; i++)
        free(patterns->items[i].glob);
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

/* A name that was pasted from a report matches itself, even if it holds brackets. */
static bool matches_any(const struct patterns *patterns, enum pattern_subject subject,
                        const char *name)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const struct pattern *pattern = &patterns->items[i];
        if (pattern->subject == subject &&
            (strcmp(pattern->glob, name) == 0 || fnmatch(pattern->glob, name, 0) == 0))
            return true;
    }
    return false;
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

static bool matches_function(const struct patterns *patterns, const char *function)
{
    struct signature signature = signature_parse(function);
    if (!signature.has_parameters)
        return false;
    if (matches_any(patterns, PATTERN_FUNCTION, signature.name))
        return true;
    char *bare = strndup(signature.name, signature.name_length);
    bool matches = bare && (matches_any(patterns, PATTERN_FUNCTION, bare) ||
                            matches_any(patterns, PATTERN_FUNCTION, drop_arguments(bare)));
    free(bare);
    return matches;
}

bool patterns_match(const struct patterns *patterns, enum pattern_subject subject, const char *name)
{
    if (!patterns || !patterns->count || !name)
        return false;
    if (matches_any(patterns, subject, name))
        return true;
    if (subject == PATTERN_FUNCTION)
        return matches_function(patterns, name);
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        if (matches_any(patterns, subject, slash + 1))
            return true;
    return false;
}

bool patterns_name_address(const struct patterns *patterns, const char *module, uint64_t address)
{
    if (!patterns || !patterns->count || !module)
        return false;
    char name[NAME_MAX + sizeof "+0xffffffffffffffff"];
    snprintf(name, sizeof name, "%s+0x%" PRIx64, base_name(module), address);
    for (size_t i = 0; i < patterns->count; i++)
        if (patterns->items[i].subject == PATTERN_FUNCTION &&
            strcmp(patterns->items[i].glob, name) == 0)
            return true;
    return false;
}
