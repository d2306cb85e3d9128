/* cli/args declares commands and parses their arguments. It knows no particular command, and may
 * use cli/terminal.
 *
 * Each command is one `struct command`, from which parsing, --help, the man pages and completion
 * are all made. */
#pragma once

#include "cli/terminal/status.h"
#include "shared/base/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The parser refuses a value that is not of its kind. Each comment says what `number` becomes. */
enum value_kind {
    VALUE_NONE, /* A switch; its number is 1. */
    VALUE_TEXT,
    VALUE_FILE,
    VALUE_DIRECTORY,
    VALUE_CHOICE,   /* The index of the choice. */
    VALUE_COUNT,    /* The count. */
    VALUE_SIZE,     /* Bytes. */
    VALUE_LIMIT,    /* Bytes; UINT64_MAX if unlimited. */
    VALUE_DURATION, /* Nanoseconds. */
    VALUE_PERCENT,  /* Millionths. */
    VALUE_PID,      /* The PID. */
};

struct flag {
    const char *name;       /* Without the dashes. */
    char letter;            /* The short form, or 0. */
    const char *value_name; /* NULL for a switch. */
    enum value_kind kind;
    const char *help; /* A phrase without a full stop. It is wrapped as needed. */
    bool repeats;     /* Every value counts, not only the last. */
    /* A VALUE_CHOICE sets one of these two. Both give NULL after the last choice. */
    const char *const *choices;
    const char *(*choice_at)(size_t index);
};

/* Flags under one heading. Commands may share a group. */
struct flag_group {
    const char *title;
    const struct flag *flags; /* Ends in an entry whose name is NULL. May be NULL. */
    /* Adds the options of shared/base/options.h, except for the names in `without`, which ends in
     * NULL. */
    bool has_recording_options;
    const char *const *without;
};

enum operand_kind {
    OPERANDS_NONE,
    OPERANDS_PROFILES,
    OPERANDS_FILES,
    OPERANDS_PROGRAM, /* A command line: its first word ends heaptally's own options. */
    OPERANDS_COMMAND_NAME,
};

struct example {
    const char *purpose;
    const char *line;
};

enum { COMMAND_MAX_GROUPS = 10, COMMAND_MAX_EXAMPLES = 8, COMMAND_MAX_FLAGS = 64 };
enum { FLAG_HELP_BYTES = 1024 };

struct arguments;

struct command {
    const char *name;
    const char *summary;     /* One line, without a full stop. */
    const char *usage;       /* What follows the name: "[OPTIONS] PROFILE..." */
    const char *description; /* Paragraphs, separated by "\n". They are wrapped as needed. */
    enum operand_kind operands;
    const struct flag_group *groups[COMMAND_MAX_GROUPS];
    struct example examples[COMMAND_MAX_EXAMPLES];
    int (*run)(const struct arguments *arguments); /* Returns the exit status. */
    /* Only the root command, heaptally itself, has subcommands. The list ends in NULL. */
    const struct command *const *subcommands;
};

/* Returns the subcommand with that name, or NULL. */
const struct command *command_named(const struct command *root, const char *name);
/* The status with which this command ends after a wrong call. */
int command_error_status(const struct command *command);

struct flag_list {
    struct flag flags[COMMAND_MAX_FLAGS];
    size_t count;
};

void flags_of_group(const struct flag_group *group, struct flag_list *list);
/* Lists the flags of all the command's groups, and --help. */
void flags_of_command(const struct command *command, struct flag_list *list);
const struct flag *flag_named(const struct flag_list *list, const char *name);
/* Appends the flag's help, and then its choices unless the help already names them all. */
void flag_add_help(struct text *text, const struct flag *flag);
/* Returns NULL after the last choice. */
const char *flag_choice(const struct flag *flag, size_t index);
