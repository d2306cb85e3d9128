/* The recording options: one table for the flags, the variables and heaptally_options. */
#pragma once

#include "heaptally.h"
#include "shared/base/text.h"

#define OPTIONS_VARIABLE_PREFIX "HEAPTALLY_"

enum option_type { OPTION_CHOICE, OPTION_PATH, OPTION_SIZE, OPTION_COUNT, OPTION_SWITCH };

struct recording_option {
    const char *flag; /* Without the dashes. */
    const char *variable;
    const char *value_name; /* NULL for a switch, whose variable takes 1 or 0. */
    const char *help;
    enum option_type type;
    size_t offset; /* In heaptally_options. */
    size_t field_bytes;
    uint64_t minimum, maximum;
    const char *const *choices; /* Ends in NULL. The first has the value 1. */
};

/* Ends in an entry whose flag is NULL. */
extern const struct recording_option recording_options[];

/* Parses value into its field; a path is not copied. If the value is refused, the field stays as it
 * was and `expected` receives a phrase such as "one of exact, count, sample". */
bool options_set(heaptally_options *options, const struct recording_option *option,
                 const char *value, struct text *expected);

/* Applies one NAME=VALUE entry of the environment. Foreign and empty variables are ignored. A
 * misspelt name or value returns false, with a sentence in `problem`. */
bool options_apply_variable(heaptally_options *options, const char *entry, struct text *problem);

/* Whether every field is zero or within its range. */
bool options_are_valid(const heaptally_options *options);

/* Gives zero fields their defaults. */
void options_fill_defaults(heaptally_options *options);
