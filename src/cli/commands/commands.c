#include "cli/args/command.h"

#include <string.h>

extern const struct command report_command, diff_command, check_command, serve_command;
extern const struct command rss_command, attach_command;
extern const struct command run_command, top_command, snapshot_command, help_command;

/* In the order in which the help lists them. */
const struct command *const commands[] = {
    &run_command, &report_command, &diff_command,  &check_command, &top_command, &snapshot_command,
    &rss_command, &attach_command, &serve_command, &help_command,  NULL,
};

const struct command *command_named(const char *name)
{
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
    }
    return NULL;
}

int command_error_status(const struct command *command)
{
    /* A program may well end with 2 itself. */
    return command->operands == OPERANDS_PROGRAM ? STATUS_RUN_FAILED : STATUS_ERROR;
}
