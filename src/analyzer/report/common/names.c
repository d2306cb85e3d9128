#include "analyzer/report/common/names.h"

#include "analyzer/analysis/patterns/short_name.h"
#include "analyzer/report/common/escape.h"
#include "analyzer/util/strings.h"

enum { WORK_BYTES = SHORT_NAME_BYTES };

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
    for (int depth = SHORT_NAME_MOST_DEPTH; depth >= 0; depth--) {
        struct text cleaned_text = TEXT_IN(cleaned), safe_text = TEXT_IN(safe);
        short_name_add(&cleaned_text, function, depth);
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

void name_add_process(struct text *text, const struct analysis_source *source, size_t columns)
{
    const struct profile_process *process = &source->profile->process;
    if (process->argument_count)
        name_add_command(text, source->arguments, process->argument_count, columns);
    else
        name_add_fitted(text, process->program, columns);
}
