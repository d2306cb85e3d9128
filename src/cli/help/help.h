/* The commands' tables, written out for people and for shells. */
#pragma once

#include "cli/args/command.h"

#include <stdio.h>

/* What the help and the man page say of heaptally as a whole. It has no flags and cannot be run. */
extern const struct command help_overview;

/* Each takes one of `commands`, or help_overview. */
void help_write_text(FILE *out, const struct command *command);
void help_write_man_page(FILE *out, const struct command *command);

void help_write_bash_completion(FILE *out);
void help_write_zsh_completion(FILE *out);

/* Prints that there is no such command, with a suggestion. Returns the exit status. */
int help_refuse_command(const char *name);
