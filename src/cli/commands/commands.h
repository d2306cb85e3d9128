/* cli/commands has one file for each command. A command reads its arguments, calls the analyzer and
 * prints the result. It may use every other folder of the CLI and of the analyzer.
 *
 * To add a command, define its `struct command` in a new file and list it in commands.c. */
#pragma once

#include "cli/args/command.h"

/* Describes heaptally as a whole, and lists the commands. It has no flags and cannot be run. */
extern const struct command commands_root;

/* Prints that there is no such command, with a suggestion. Returns the exit status. */
int commands_refuse_unknown(const char *name);
