/* cli/help writes the declarations of commands out as --help, man pages and completion scripts. It
 * knows no particular command, and may use cli/args. */
#pragma once

#include "cli/args/command.h"

#include <stdio.h>

/* These describe one command. For the root command they list its subcommands. */
void help_write_text(FILE *out, const struct command *command);
void help_write_man_page(FILE *out, const struct command *command);

void help_write_bash_completion(FILE *out, const struct command *root);
void help_write_zsh_completion(FILE *out, const struct command *root);
