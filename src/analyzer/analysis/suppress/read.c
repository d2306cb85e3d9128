/* Reads the three kinds of entry. */
#include "analyzer/analysis/suppress/suppressions.h"

#include "analyzer/analysis/patterns/pattern_file.h"
#include "analyzer/analysis/suppress/mangled_glob.h"
#include "analyzer/symbols/names/demangle.h"
#include "analyzer/util/strings.h"

#include <errno.h>
#include <stdlib.h>

#define SANITIZER_PREFIX "leak:"
#define LEAK_KINDS_PREFIX "match-leak-kinds:"

struct reader {
    struct suppressions *suppressions;
    const char *path;
    /* What comes next in one of Valgrind's blocks. Blocks about other errors than leaks are
     * skipped. */
    enum { OUTSIDE_BLOCK, AT_NAME, AT_KIND, AT_FRAMES, IN_OTHER_ERROR } state;
    unsigned block_line;
    const char *block_name;
};

/* NULL if there is no memory. */
static struct suppression *add_entry(const struct reader *reader, unsigned line, const char *name)
{
    struct suppressions *suppressions = reader->suppressions;
    const char *label =
        string_pool_format(suppressions->strings, "%s:%u: %s", reader->path, line, name);
    struct suppression entry = {.label = label, .leak_kinds = LEAK_LOST | LEAK_REACHABLE};
    return label && ARRAY_APPEND(&suppressions->entries, entry)
               ? &suppressions->entries.items[suppressions->entries.count - 1]
               : NULL;
}

/* Makes a glob in which the `literal` characters mean only themselves. */
static const char *glob_of(struct string_pool *strings, const char *text, const char *literal)
{
    char *glob = malloc(2 * strlen(text) + 1), *end = glob;
    for (; glob && *text; text++) {
        if (strchr(literal, *text))
            *end++ = '\\';
        *end++ = *text;
    }
    const char *pooled = glob ? string_pool_add_bytes(strings, glob, end - glob) : NULL;
    free(glob);
    return pooled;
}

/* The text may stand anywhere in a name, unless ^ or $ anchors it. Only * is a wildcard. */
static int add_sanitizer_entry(const struct reader *reader, char *line, unsigned number,
                               struct error *error)
{
    struct string_pool *strings = reader->suppressions->strings;
    char *text = line + strlen(SANITIZER_PREFIX);
    if (!*text)
        return error_set(error, EINVAL, "'" SANITIZER_PREFIX "' needs a name after it");
    struct suppression *entry = add_entry(reader, number, line);
    bool anchors_start = *text == '^', anchors_end = ends_with(text, "$");
    text[strlen(text) - anchors_end] = '\0';
    const char *middle = glob_of(strings, text + anchors_start, "?[\\");
    struct frame_test test = {.kind = TEST_ANY_NAME};
    if (middle)
        test.glob = string_pool_format(strings, "%s%s%s", anchors_start ? "" : "*", middle,
                                       anchors_end ? "" : "*");
    bool ok = entry && test.glob &&
              ARRAY_APPEND(&entry->tests, (struct frame_test){.kind = TEST_ANY_FRAMES}) &&
              ARRAY_APPEND(&entry->tests, test);
    return ok ? 0 : error_no_memory(error);
}

static int add_own_entry(const struct reader *reader, char *line, unsigned number,
                         struct error *error)
{
    struct patterns *patterns = &reader->suppressions->patterns;
    int status = patterns_add_line(patterns, line, error);
    if (status < 0)
        return status;
    const struct pattern *added = &patterns->items[patterns->count - 1];
    const char *name = string_pool_format(reader->suppressions->strings, "%s%s",
                                          pattern_prefix(added), added->glob);
    struct suppression *entry = name ? add_entry(reader, number, name) : NULL;
    if (!entry)
        return error_no_memory(error);
    entry->pattern = patterns->count - 1;
    return 0;
}

/* heaptally counts a block as reachable through a pointer to its inside, which Valgrind calls a
 * possible leak. */
static int read_leak_kinds(char *list, unsigned *leak_kinds, struct error *error)
{
    static const struct {
        const char *word;
        unsigned kinds;
    } words[] = {
        {"definite", LEAK_LOST},
        {"indirect", LEAK_LOST},
        {"possible", LEAK_REACHABLE},
        {"reachable", LEAK_REACHABLE},
        {"none", 0},
        {"all", LEAK_LOST | LEAK_REACHABLE},
    };
    const size_t count = sizeof words / sizeof *words;
    *leak_kinds = 0;
    for (char *word; (word = strtok_r(list, ", \t", &list));) {
        size_t i = 0;
        while (i < count && strcmp(words[i].word, word) != 0)
            i++;
        if (i == count)
            return error_set(
                error, EINVAL,
                "'%s' is no kind of leak; use definite, indirect, possible, reachable, all or none",
                word);
        *leak_kinds |= words[i].kinds;
    }
    return 0;
}

static bool add_demangled_forms(struct frame_test *test, const char *symbol,
                                struct string_pool *strings)
{
    if (!strpbrk(symbol, "*?")) {
        struct names names = {.strings = strings};
        return (test->demangled = demangle(&names, symbol));
    }
    char buffer[1024];
    struct text glob = TEXT_IN(buffer);
    return !mangled_glob_add(&glob, symbol) ||
           (test->scope_glob = string_pool_add(strings, buffer));
}

static int add_frame_test(struct suppression *entry, char *line, struct string_pool *strings,
                          struct error *error)
{
    static const char *const prefixes[] = {[TEST_ANY_FRAMES] = "...",
                                           [TEST_FUNCTION] = "fun:",
                                           [TEST_OBJECT] = "obj:",
                                           [TEST_SOURCE] = "src:"};
    for (enum frame_test_kind kind = 0; kind < sizeof prefixes / sizeof *prefixes; kind++) {
        if (!starts_with(line, prefixes[kind]))
            continue;
        char *text = line + strlen(prefixes[kind]);
        if (kind == TEST_FUNCTION)
            text[strcspn(text, "@")] = '\0'; /* Profiles hold no symbol versions. */
        struct frame_test test = {.kind = kind, .glob = glob_of(strings, text, "[\\")};
        bool ok = test.glob &&
                  (kind != TEST_FUNCTION || add_demangled_forms(&test, text, strings)) &&
                  ARRAY_APPEND(&entry->tests, test);
        return ok ? 0 : error_no_memory(error);
    }
    return error_set(error, EINVAL,
                     "'%s' is no frame of a Valgrind suppression; use fun:, obj:, src: or ..., and "
                     "end the block with }",
                     line);
}

/* The line is "TOOLS:KIND", as in "Memcheck,Addrcheck:Leak". */
static int read_kind(struct reader *reader, const char *line, struct error *error)
{
    if (!strchr(line, ':') || starts_with(line, "fun:") || starts_with(line, "obj:") ||
        starts_with(line, LEAK_KINDS_PREFIX))
        return error_set(error, EINVAL,
                         "a Valgrind suppression needs a name and then a kind such as "
                         "Memcheck:Leak, but has '%s'",
                         line);
    reader->state =
        strstr(line, "Memcheck") && ends_with(line, ":Leak") ? AT_FRAMES : IN_OTHER_ERROR;
    if (reader->state == AT_FRAMES && !add_entry(reader, reader->block_line, reader->block_name))
        return error_no_memory(error);
    return 0;
}

static int read_in_frames(struct reader *reader, char *line, struct error *error)
{
    struct suppressions *suppressions = reader->suppressions;
    struct suppression *entry = &suppressions->entries.items[suppressions->entries.count - 1];
    if (starts_with(line, LEAK_KINDS_PREFIX))
        return read_leak_kinds(line + strlen(LEAK_KINDS_PREFIX), &entry->leak_kinds, error);
    if (strcmp(line, "}") != 0)
        return add_frame_test(entry, line, suppressions->strings, error);
    reader->state = OUTSIDE_BLOCK;
    return entry->tests.count ? 0
                              : error_set(error, EINVAL, "this Valgrind suppression has no frames");
}

static int read_outside_block(struct reader *reader, char *line, unsigned number,
                              struct error *error)
{
    if (strcmp(line, "}") == 0)
        return error_set(
            error, EINVAL,
            "this } ends no block; a Valgrind suppression starts with a { on a line of its own");
    /* "leak::f" is a function in a namespace, whereas "leak:::f" looks for "::f". */
    if (starts_with(line, SANITIZER_PREFIX) && strspn(line + strlen(SANITIZER_PREFIX), ":") != 1)
        return add_sanitizer_entry(reader, line, number, error);
    if (strcmp(line, "{") != 0)
        return add_own_entry(reader, line, number, error);
    reader->state = AT_NAME;
    reader->block_line = number;
    return 0;
}

static int read_line(void *context, char *line, unsigned number, struct error *error)
{
    struct reader *reader = context;
    switch (reader->state) {
    case OUTSIDE_BLOCK:
        return read_outside_block(reader, line, number, error);
    case AT_NAME:
        reader->state = AT_KIND;
        reader->block_name = string_pool_add(reader->suppressions->strings, line);
        return reader->block_name ? 0 : error_no_memory(error);
    case AT_KIND:
        return read_kind(reader, line, error);
    case AT_FRAMES:
        return read_in_frames(reader, line, error);
    default:
        if (strcmp(line, "}") == 0)
            reader->state = OUTSIDE_BLOCK;
        return 0;
    }
}

int suppressions_add_file(struct suppressions *suppressions, const char *path, struct error *error)
{
    if (!suppressions->strings && !(suppressions->strings = string_pool_create()))
        return error_no_memory(error);
    struct reader reader = {.suppressions = suppressions, .path = path};
    int status = pattern_file_read(path, read_line, &reader, error);
    if (status == 0 && reader.state != OUTSIDE_BLOCK)
        return error_set(error, EINVAL, "%s:%u: this Valgrind suppression never ends; add a }",
                         path, reader.block_line);
    return status;
}

void suppressions_free(struct suppressions *suppressions)
{
    for (size_t i = 0; i < suppressions->entries.count; i++)
        free(suppressions->entries.items[i].tests.items);
    free(suppressions->entries.items);
    patterns_free(&suppressions->patterns);
    string_pool_free(suppressions->strings);
}
