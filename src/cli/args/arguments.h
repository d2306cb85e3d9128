/* A command line, checked against its command's flags. */
#pragma once

#include "cli/args/command.h"
#include "heaptally.h"

/* One flag with its value, or one operand. */
struct argument {
    const struct flag *flag; /* NULL for an operand. */
    const char *text;        /* As typed; "1" for a switch. */
    uint64_t number;         /* See enum value_kind. */
};

struct arguments {
    const struct command *command;
    char **words; /* All that followed the command's name, as typed. Ends in NULL. */
    struct flag_list flags;
    struct argument *items; /* In the order in which they were given. */
    size_t count;
    char **program; /* With OPERANDS_PROGRAM: its command line, which ends in NULL. */
};

/* `words` follow the command's name and end in NULL. Prints what is wrong and returns false. */
bool arguments_parse(struct arguments *arguments, const struct command *command, char **words);
void arguments_free(struct arguments *arguments);

/* In all of these, `name` is a flag's long name. A flag that the command does not have counts as
 * not given. */

/* Steps through the uses of a flag, or through the operands if name is NULL:
 * for (const struct argument *each = NULL; (each = arguments_next(arguments, "focus", each));) */
const struct argument *arguments_next(const struct arguments *arguments, const char *name,
                                      const struct argument *previous);
bool arguments_has(const struct arguments *arguments, const char *name);
/* Returns the flag's last value, or NULL if it was not given. */
const char *arguments_text(const struct arguments *arguments, const char *name);
uint64_t arguments_number(const struct arguments *arguments, const char *name, uint64_t fallback);

/* Reads the recording options from the HEAPTALLY_ variables, then from the flags. Fields that
 * neither names stay 0. Prints what is wrong and returns false. */
bool arguments_recording_options(const struct arguments *arguments, heaptally_options *options);

/* Prints an error, and where to find the command's help. Returns the status of a wrong call. */
int fail_usage(const struct arguments *arguments, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
