#include "cli/args/arguments.h"

#include "analyzer/util/files.h"
#include "cli/args/suggest.h"
#include "cli/terminal/messages.h"
#include "shared/base/cgroup.h"
#include "shared/base/options.h"
#include "shared/base/units.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PHRASE_BYTES = 512 };

int fail_usage(const struct arguments *arguments, const char *format, ...)
{
    char message[MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    print_error("%s", message);
    print_hint("See 'heaptally %s --help'.", arguments->command->name);
    return command_error_status(arguments->command);
}

static bool parse_choice(const struct flag *flag, const char *text, uint64_t *index,
                         struct text *expected)
{
    struct suggestion suggestion = suggestion_for(text);
    text_add(expected, "one of ");
    const char *choice;
    for (*index = 0; (choice = flag_choice(flag, *index)); ++*index) {
        if (units_is_word(text, choice))
            return true;
        suggestion_consider(&suggestion, choice);
        text_add(expected, *index ? ", " : "");
        text_add(expected, choice);
    }
    text_add(expected, suggestion_phrase(&suggestion, ""));
    return false;
}

/* If the value is refused, `expected` describes the valid values. */
static bool parse_value(const struct flag *flag, const char *text, uint64_t *number,
                        struct text *expected)
{
    switch (flag->kind) {
    case VALUE_NONE:
        *number = 1;
        return true;
    case VALUE_TEXT:
    case VALUE_FILE:
    case VALUE_DIRECTORY:
        text_add(expected, "a value that is not empty");
        return *text != '\0';
    case VALUE_CHOICE:
        return parse_choice(flag, text, number, expected);
    case VALUE_COUNT:
        text_add(expected, "a whole number");
        return units_parse_count(text, number);
    case VALUE_SIZE:
        text_add(expected, UNITS_SIZE_HINT);
        return units_parse_size(text, number);
    case VALUE_LIMIT:
        text_add(expected, UNITS_LIMIT_HINT);
        return units_parse_limit(
            text,
            cgroup_usable_bytes("", files_read_lines,
                                (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize()),
            number);
    case VALUE_DURATION:
        text_add(expected, UNITS_DURATION_HINT);
        return units_parse_duration(text, number);
    case VALUE_PERCENT:
        text_add(expected, "a percentage such as 5%");
        return units_parse_percent(text, number);
    case VALUE_PID:
        text_add(expected, "the number of one process");
        return units_parse_count(text, number) && *number > 0 && *number <= INT_MAX;
    }
    return false;
}

static void refuse_value(const struct arguments *arguments, const struct flag *flag,
                         const char *text, const char *expected)
{
    fail_usage(arguments, "--%s cannot be '%s': expected %s", flag->name, text, expected);
}

static bool add_flag(struct arguments *arguments, const struct flag *flag, const char *text)
{
    if (!text) {
        fail_usage(arguments, "--%s needs a value: --%s %s", flag->name, flag->name,
                   flag->value_name);
        return false;
    }
    char buffer[PHRASE_BYTES];
    struct text expected = TEXT_IN(buffer);
    uint64_t number = 0;
    if (!parse_value(flag, text, &number, &expected)) {
        refuse_value(arguments, flag, text, expected.data);
        return false;
    }
    arguments->items[arguments->count++] = (struct argument){flag, text, number};
    return true;
}

static void refuse_flag(const struct arguments *arguments, const char *typed)
{
    struct suggestion suggestion = suggestion_for(typed + strspn(typed, "-"));
    for (size_t i = 0; i < arguments->flags.count; i++)
        suggestion_consider(&suggestion, arguments->flags.flags[i].name);
    fail_usage(arguments, "%s has no option '%s'%s", arguments->command->name, typed,
               suggestion_phrase(&suggestion, "--"));
}

/* Consumes the next word. Returns NULL at the end of the command line. */
static const char *take_word(char ***words)
{
    return **words ? *(*words)++ : NULL;
}

/* --name, --name VALUE or --name=VALUE. A name cannot be shortened: the next flag that is added
 * would break the scripts that did so. */
static bool parse_long_flag(struct arguments *arguments, const char *word, char ***rest)
{
    char typed[PHRASE_BYTES];
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(word, "="), word);
    const struct flag *flag = flag_named(&arguments->flags, typed + 2);
    if (!flag) {
        refuse_flag(arguments, typed);
        return false;
    }
    const char *equals = strchr(word, '=');
    if (flag->kind != VALUE_NONE)
        return add_flag(arguments, flag, equals ? equals + 1 : take_word(rest));
    if (!equals)
        return add_flag(arguments, flag, "1");
    fail_usage(arguments, "--%s takes no value", flag->name);
    return false;
}

static const struct flag *flag_with_letter(const struct flag_list *list, char letter)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->flags[i].letter == letter)
            return &list->flags[i];
    }
    return NULL;
}

/* -q, -n 5, -n5 or -qo FILE. */
static bool parse_letters(struct arguments *arguments, const char *word, char ***rest)
{
    /* Taken as letters, -output would name a file "utput". */
    bool lacks_a_dash = flag_named(&arguments->flags, word + 1) != NULL;
    for (const char *letter = word + 1; *letter; letter++) {
        const struct flag *flag = flag_with_letter(&arguments->flags, *letter);
        if (!flag || lacks_a_dash) {
            refuse_flag(arguments, word);
            return false;
        }
        if (flag->kind != VALUE_NONE)
            return add_flag(arguments, flag, letter[1] ? letter + 1 : take_word(rest));
        add_flag(arguments, flag, "1");
    }
    return true;
}

static bool parse_words(struct arguments *arguments, char **words)
{
    enum operand_kind operands = arguments->command->operands;
    bool flags_ended = false;
    while (*words) {
        const char *word = *words;
        bool is_flag = !flags_ended && word[0] == '-' && word[1] != '\0';
        if (!is_flag && operands == OPERANDS_PROGRAM)
            break;
        if (!is_flag && operands == OPERANDS_NONE) {
            fail_usage(arguments, "%s takes only options, not '%s'", arguments->command->name,
                       word);
            return false;
        }
        words++;
        if (!is_flag)
            arguments->items[arguments->count++] = (struct argument){.text = word};
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else if (!(word[1] == '-' ? parse_long_flag : parse_letters)(arguments, word, &words))
            return false;
    }
    arguments->program = words;
    return true;
}

bool arguments_parse(struct arguments *arguments, const struct command *command, char **words)
{
    size_t most_items = 1;
    for (char **word = words; *word; word++)
        most_items += (*word)[0] == '-' ? strlen(*word) : 1;
    *arguments = (struct arguments){.command = command, .words = words};
    flags_of_command(command, &arguments->flags);
    arguments->items = calloc(most_items, sizeof *arguments->items);
    if (!arguments->items) {
        print_error("out of memory");
        return false;
    }
    return parse_words(arguments, words);
}

void arguments_free(struct arguments *arguments)
{
    free(arguments->items);
}

const struct argument *arguments_next(const struct arguments *arguments, const char *name,
                                      const struct argument *previous)
{
    const struct argument *end = arguments->items + arguments->count;
    for (const struct argument *each = previous ? previous + 1 : arguments->items; each < end;
         each++) {
        if (name ? each->flag && strcmp(each->flag->name, name) == 0 : !each->flag)
            return each;
    }
    return NULL;
}

static const struct argument *last_use(const struct arguments *arguments, const char *name)
{
    const struct argument *last = NULL;
    for (const struct argument *each = NULL; (each = arguments_next(arguments, name, each));)
        last = each;
    return last;
}

bool arguments_has(const struct arguments *arguments, const char *name)
{
    return last_use(arguments, name) != NULL;
}

const char *arguments_text(const struct arguments *arguments, const char *name)
{
    const struct argument *last = last_use(arguments, name);
    return last ? last->text : NULL;
}

uint64_t arguments_number(const struct arguments *arguments, const char *name, uint64_t fallback)
{
    const struct argument *last = last_use(arguments, name);
    return last ? last->number : fallback;
}

bool arguments_recording_options(const struct arguments *arguments, heaptally_options *options)
{
    char buffer[PHRASE_BYTES];
    *options = (heaptally_options){.size = sizeof *options};
    for (char **entry = environ; *entry; entry++) {
        struct text problem = TEXT_IN(buffer);
        if (!options_apply_variable(options, *entry, &problem))
            print_warning("%s", problem.data);
    }
    for (const struct recording_option *option = recording_options; option->flag; option++) {
        const struct argument *given = last_use(arguments, option->flag);
        struct text expected = TEXT_IN(buffer);
        if (given && !options_set(options, option, given->text, &expected)) {
            refuse_value(arguments, given->flag, given->text, expected.data);
            return false;
        }
    }
    return true;
}
