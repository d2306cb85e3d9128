#include "shared/base/options.h"

#include "shared/base/units.h"

#include <string.h>

enum { DEFAULT_INTERVAL_BYTES = 512 << 10, DEFAULT_MAX_FRAMES = 128 };

static const char *const modes[] = {"exact", "count", "sample", NULL};
static const char *const realloc_owners[] = {"caller", "origin", NULL};

#define FIELD(name) offsetof(heaptally_options, name), sizeof(((heaptally_options *)0)->name)

const struct recording_option recording_options[] = {
    {"output", "HEAPTALLY_OUTPUT", "FILE", "Name of the profile, or a directory; %p is the PID",
     OPTION_PATH, FIELD(output), 0, UINT64_MAX, NULL},
    {"mode", "HEAPTALLY_MODE", "MODE", "exact, count (sampled stacks) or sample (all estimated)",
     OPTION_CHOICE, FIELD(mode), 1, 3, modes},
    {"interval", "HEAPTALLY_INTERVAL", "SIZE", "Mean bytes between samples (default 512KiB)",
     OPTION_SIZE, FIELD(interval), 1, 1ULL << 40, NULL},
    {"always-above", "HEAPTALLY_ALWAYS_ABOVE", "SIZE", "Blocks this large always get a stack",
     OPTION_SIZE, FIELD(always_above), 0, INT64_MAX, NULL},
    {"min-size", "HEAPTALLY_MIN_SIZE", "SIZE", "Smaller blocks are counted but get no stack",
     OPTION_SIZE, FIELD(min_size), 0, INT64_MAX, NULL},
    {"skip-frames", "HEAPTALLY_SKIP_FRAMES", "N", "Drop the innermost N frames", OPTION_COUNT,
     FIELD(skip_frames), 0, 1024, NULL},
    {"max-frames", "HEAPTALLY_MAX_FRAMES", "N", "Keep at most N frames (default 128)", OPTION_COUNT,
     FIELD(max_frames), 1, 4096, NULL},
    {"realloc", "HEAPTALLY_REALLOC", "WHO", "Charge a realloc to its caller (default) or origin",
     OPTION_CHOICE, FIELD(realloc), 1, 2, realloc_owners},
    {"warn-every", "HEAPTALLY_WARN_EVERY", "SIZE",
     "Log a thread's stack each time it has grown by this much", OPTION_SIZE, FIELD(warn_every), 0,
     INT64_MAX, NULL},
    {"seed", "HEAPTALLY_SEED", "N", "Make sampling repeatable", OPTION_COUNT, FIELD(seed), 0,
     UINT64_MAX, NULL},
    {"find-lost", "HEAPTALLY_FIND_LOST", NULL, "Scan for unreachable blocks at exit", OPTION_SWITCH,
     FIELD(find_lost), 0, UINT32_MAX, NULL},
    {"mmap", "HEAPTALLY_MMAP", NULL, "Track the program's anonymous mappings too", OPTION_SWITCH,
     FIELD(mmap), 0, UINT32_MAX, NULL},
    {"no-children", "HEAPTALLY_NO_CHILDREN", NULL, "Do not track child processes", OPTION_SWITCH,
     FIELD(no_children), 0, UINT32_MAX, NULL},
    {"no-python", "HEAPTALLY_NO_PYTHON", NULL, "Treat CPython as any other native program",
     OPTION_SWITCH, FIELD(no_python), 0, UINT32_MAX, NULL},
    {"discard-under", "HEAPTALLY_DISCARD_UNDER", "SIZE",
     "A child that exits with a lower peak leaves no profile", OPTION_SIZE, FIELD(discard_under), 0,
     INT64_MAX, NULL},
    {0},
};

/* Variables with the prefix that are not options. */
static const char *const other_variables[] = {"HEAPTALLY_RUN", "HEAPTALLY_PLAN",
                                              "HEAPTALLY_SECCOMP", NULL};

/* Fields are little-endian, so the low bytes of a uint64_t serve for any width. */
static uint64_t get_field(const heaptally_options *options, const struct recording_option *option)
{
    uint64_t value = 0;
    memcpy(&value, (const char *)options + option->offset, option->field_bytes);
    return value;
}

static bool parse_word(const char *const *words, const char *value, uint64_t *position)
{
    for (uint64_t i = 0; words[i]; i++) {
        if (units_is_word(value, words[i])) {
            *position = i + 1;
            return true;
        }
    }
    return false;
}

static bool parse_value(const struct recording_option *option, const char *value, uint64_t *result)
{
    static const char *const switch_words[] = {"1",   "0",    "yes",   "no", "on",
                                               "off", "true", "false", NULL};
    switch (option->type) {
    case OPTION_CHOICE:
        return parse_word(option->choices, value, result);
    case OPTION_PATH:
        *result = (uintptr_t)value;
        return *value != '\0';
    case OPTION_SIZE:
        return units_parse_size(value, result);
    case OPTION_COUNT:
        return units_parse_count(value, result);
    case OPTION_SWITCH:
        if (!parse_word(switch_words, value, result))
            return false;
        *result %= 2;
        return true;
    }
    return false;
}

static void describe_values(const struct recording_option *option, struct text *expected)
{
    static const char *const kinds[] = {
        [OPTION_CHOICE] = "one of ",     [OPTION_PATH] = "a file name",
        [OPTION_SIZE] = UNITS_SIZE_HINT, [OPTION_COUNT] = "a whole number",
        [OPTION_SWITCH] = "1 or 0",
    };
    text_add(expected, kinds[option->type]);
    if (option->choices) {
        for (size_t i = 0; option->choices[i]; i++) {
            text_add(expected, i ? ", " : "");
            text_add(expected, option->choices[i]);
        }
    } else if (option->type != OPTION_SWITCH && option->maximum < INT64_MAX) {
        text_add(expected, ", from ");
        text_add_decimal(expected, option->minimum);
        text_add(expected, " to ");
        text_add_decimal(expected, option->maximum);
    }
}

bool options_set(heaptally_options *options, const struct recording_option *option,
                 const char *value, struct text *expected)
{
    uint64_t parsed;
    if (!parse_value(option, value, &parsed) || parsed < option->minimum ||
        parsed > option->maximum) {
        describe_values(option, expected);
        return false;
    }
    memcpy((char *)options + option->offset, &parsed, option->field_bytes);
    return true;
}

/* The value, if the entry sets this variable. */
static const char *value_of(const char *entry, const char *variable)
{
    size_t length = strlen(variable);
    return strncmp(entry, variable, length) == 0 && entry[length] == '=' ? entry + length + 1
                                                                         : NULL;
}

bool options_apply_variable(heaptally_options *options, const char *entry, struct text *problem)
{
    if (strncmp(entry, OPTIONS_VARIABLE_PREFIX, strlen(OPTIONS_VARIABLE_PREFIX)) != 0)
        return true;
    for (const char *const *other = other_variables; *other; other++) {
        if (value_of(entry, *other))
            return true;
    }
    const struct recording_option *option = recording_options;
    const char *value = NULL;
    for (; option->flag; option++) {
        value = value_of(entry, option->variable);
        if (value)
            break;
    }
    char buffer[128];
    struct text expected = TEXT_IN(buffer);
    if (value && (*value == '\0' || options_set(options, option, value, &expected)))
        return true;
    text_add_printable(problem, entry);
    text_add(problem, value ? " is ignored: expected " : " is ignored: there is no such variable");
    text_add(problem, expected.data);
    return false;
}

bool options_are_valid(const heaptally_options *options)
{
    for (const struct recording_option *option = recording_options; option->flag; option++) {
        if (get_field(options, option) > option->maximum)
            return false;
    }
    return options->reserved == 0;
}

void options_fill_defaults(heaptally_options *options)
{
    if (!options->mode)
        options->mode = options->find_lost ? HEAPTALLY_MODE_EXACT : HEAPTALLY_MODE_COUNT;
    if (!options->realloc)
        options->realloc = HEAPTALLY_REALLOC_CALLER;
    if (!options->interval)
        options->interval = DEFAULT_INTERVAL_BYTES;
    if (!options->max_frames)
        options->max_frames = DEFAULT_MAX_FRAMES;
}
