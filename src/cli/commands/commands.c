/* The table of commands. `help` is defined here too, because it is in the table and lists it. */
#include "cli/commands/commands.h"

#include "cli/args/arguments.h"
#include "cli/args/suggest.h"
#include "cli/help/help.h"
#include "cli/terminal/messages.h"

#include <string.h>

extern const struct command report_command, diff_command, check_command, serve_command;
extern const struct command rss_command, attach_command, run_command, top_command, snapshot_command;
extern const struct command holders_command, plan_command;
static const struct command help_command;

/* The help lists the commands in this order. */
static const struct command *const subcommands[] = {
    &run_command,      &report_command,  &diff_command, &check_command,  &top_command,
    &snapshot_command, &holders_command, &rss_command,  &attach_command, &serve_command,
    &plan_command,     &help_command,    NULL,
};

const struct command commands_root = {
    .name = "",
    .summary = "Heap profiler and allocation tracker",
    .usage = "COMMAND [OPTIONS]",
    .description =
        "heaptally tells you which code and thread holds a program's memory: now, at the peak, "
        "and when the process was killed. It works on unmodified C, C++, Rust and Python "
        "programs.\n"
        "A PROFILE is a .tally file, or --pid PID for a running process that is being tracked. "
        "'heaptally COMMAND --help' describes a command, and 'heaptally --version' gives the "
        "version.",
    .examples =
        {
            {"Track a program and see what made its peak", "heaptally run -o app.tally -- ./app"},
            {"See what was never freed", "heaptally report app.tally --view live"},
            {"Watch a tracked process", "heaptally top --pid 4242"},
        },
    .subcommands = subcommands,
};

int commands_refuse_unknown(const char *name)
{
    /* A word with a slash is a program, so ./server is not corrected to serve. */
    struct suggestion suggestion = suggestion_for(name);
    for (const struct command *const *command = subcommands; *command && !strchr(name, '/');
         command++)
        suggestion_consider(&suggestion, (*command)->name);
    print_error("there is no command '%s'%s", name, suggestion_phrase(&suggestion, ""));
    if (suggestion.best || name[0] == '-')
        print_hint("See 'heaptally --help'.");
    else
        print_hint("To track a program, use 'heaptally run %s'. See 'heaptally --help'.", name);
    return STATUS_ERROR;
}

enum help_format { HELP_TEXT, HELP_MAN, HELP_BASH, HELP_ZSH };

static int run_help(const struct arguments *arguments)
{
    const char *name = arguments_text(arguments, NULL);
    const struct command *command = name ? command_named(&commands_root, name) : &commands_root;
    if (!command)
        return commands_refuse_unknown(name);
    switch ((enum help_format)arguments_number(arguments, "format", HELP_TEXT)) {
    case HELP_TEXT:
        help_write_text(stdout, command);
        break;
    case HELP_MAN:
        help_write_man_page(stdout, command);
        break;
    case HELP_BASH:
        help_write_bash_completion(stdout, &commands_root);
        break;
    case HELP_ZSH:
        help_write_zsh_completion(stdout, &commands_root);
        break;
    }
    return STATUS_DONE;
}

static const char *const formats[] = {
    [HELP_TEXT] = "text", [HELP_MAN] = "man", [HELP_BASH] = "bash", [HELP_ZSH] = "zsh", NULL,
};

static const struct flag flags[] = {
    {"format", 0, "FORMAT", VALUE_CHOICE,
     "text (default), man for a man page, or bash or zsh for a completion script",
     .choices = formats},
    {0},
};

static const struct command help_command = {
    .name = "help",
    .summary = "Describe a command, or write a completion script",
    .usage = "[OPTIONS] [COMMAND]",
    .description = "Describes a command, or lists them all. The man pages and completion scripts "
                   "that are installed with heaptally come from here too.",
    .operands = OPERANDS_COMMAND_NAME,
    .groups = {&(const struct flag_group){.title = "Options", .flags = flags}},
    .examples =
        {
            {"Describe one command", "heaptally help run"},
            {"Complete commands and options in this shell",
             "source <(heaptally help --format bash)"},
        },
    .run = run_help,
};
