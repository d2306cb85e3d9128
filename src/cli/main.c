/* The heaptally command. src/cli is the only code that prints messages or ends the process. */
#include "analyzer/util/output.h"
#include "cli/args/arguments.h"
#include "cli/commands/commands.h"
#include "cli/help/help.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"

#include <errno.h>
#include <string.h>

static int execute(const struct command *command, char **words)
{
    struct arguments arguments;
    int status = STATUS_DONE;
    if (!arguments_parse(&arguments, command, words))
        status = command_error_status(command);
    else if (arguments_has(&arguments, "help"))
        help_write_text(stdout, command);
    else
        status = command->run(&arguments);
    progress_end();
    arguments_free(&arguments);
    return status;
}

static int dispatch(char **words)
{
    const char *first = words[0];
    if (!first) {
        help_write_text(stderr, &commands_root);
        return STATUS_ERROR;
    }
    if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0) {
        puts("heaptally " HEAPTALLY_VERSION);
        return STATUS_DONE;
    }
    bool asks_for_help = strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0;
    const struct command *command = command_named(&commands_root, asks_for_help ? "help" : first);
    return command ? execute(command, words + 1) : commands_refuse_unknown(first);
}

int main(int count, char **words)
{
    output_allow_helpers();
    int status = dispatch(words + (count > 0));
    /* If the output could not be written in full, the status must say so. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && status != STATUS_ERROR) {
        print_error("cannot write to standard output: %s", strerror(errno));
        return STATUS_ERROR;
    }
    return status;
}
