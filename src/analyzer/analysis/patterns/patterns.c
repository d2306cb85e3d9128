#include "analyzer/analysis/patterns/patterns.h"

#include "analyzer/analysis/patterns/pattern_file.h"
#include "analyzer/analysis/patterns/short_name.h"
#include "analyzer/analysis/patterns/signature.h"
#include "analyzer/util/strings.h"
#include "shared/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define SPACES " \t\r\n"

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

int patterns_add_line(struct patterns *patterns, char *line, struct error *error)
{
    cut_comment(line);
    return patterns_add(patterns, line, error);
}

static int visit_line(void *patterns, char *line, unsigned number, struct error *error)
{
    (void)number;
    return patterns_add_line(patterns, line, error);
}

int patterns_add_file(struct patterns *patterns, const char *path, struct error *error)
{
    return pattern_file_read(path, visit_line, patterns, error);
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

/* Looks only for the glob's first plain text, which is many times quicker than fnmatch. */
static bool may_match(const char *glob, const char *string, size_t length)
{
    if (*glob != '*')
        return *glob == *string;
    return memmem(string, length, glob + 1, strcspn(glob + 1, "*?[\\"));
}

bool globs_match(const char *const *globs, const char *string)
{
    for (size_t length = strlen(string); *globs; globs++)
        if (may_match(*globs, string, length) && fnmatch(*globs, string, 0) == 0)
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

/* Tries the name without its return type, then without its parameters and template arguments. */
static bool matches_signature(const struct patterns *patterns, const char *function, bool *is_used)
{
    struct signature signature = signature_parse(function);
    char *bare = signature.has_parameters ? strndup(signature.name, signature.name_length) : NULL;
    if (!bare)
        return false;
    bool any = matches_any(patterns, PATTERN_FUNCTION, signature.name, is_used);
    any |= matches_any(patterns, PATTERN_FUNCTION, bare, is_used);
    any |= matches_any(patterns, PATTERN_FUNCTION, signature_drop_arguments(bare), is_used);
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
    return matches_any(patterns, PATTERN_FUNCTION, signature_drop_arguments(name), is_used) || any;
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
