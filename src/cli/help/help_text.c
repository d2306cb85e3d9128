/* The text that --help prints. */
#include "cli/help/help.h"

#include <string.h>

enum { LINE_COLUMNS = 80, FLAG_COLUMNS = 27, COMMAND_COLUMNS = 12 };

/* Continues a line that has reached `column`, and indents the text to `indent`. */
static void write_wrapped(FILE *out, const char *text, int column, int indent)
{
    bool line_has_words = false;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        bool is_full =
            line_has_words ? column + 1 + length > LINE_COLUMNS : column > 0 && column + 2 > indent;
        if (is_full) {
            fputc('\n', out);
            column = 0;
        }
        int gap = line_has_words && !is_full ? 1 : indent - column;
        column += fprintf(out, "%*s%.*s", gap, "", length, text);
        line_has_words = true;
        text += length;
        if (*text == '\n') {
            fputs("\n\n", out);
            column = 0;
            line_has_words = false;
        }
        text += *text != '\0';
    }
    fputc('\n', out);
}

static void write_flag(FILE *out, const struct flag *flag)
{
    int column = flag->letter ? fprintf(out, "  -%c, ", flag->letter) : fprintf(out, "      ");
    column += fprintf(out, "--%s", flag->name);
    if (flag->value_name)
        column += fprintf(out, " %s", flag->value_name);
    char buffer[FLAG_HELP_BYTES];
    struct text help = TEXT_IN(buffer);
    flag_add_help(&help, flag);
    write_wrapped(out, help.data, column, FLAG_COLUMNS);
}

static void write_groups(FILE *out, const struct command *command)
{
    for (size_t i = 0; i < COMMAND_MAX_GROUPS && command->groups[i]; i++) {
        struct flag_list list;
        flags_of_group(command->groups[i], &list);
        fprintf(out, "\n%s:\n", command->groups[i]->title);
        for (size_t j = 0; j < list.count; j++)
            write_flag(out, &list.flags[j]);
    }
}

static void write_commands(FILE *out, const struct command *root)
{
    fputs("\nCommands:\n", out);
    for (const struct command *const *command = root->subcommands; *command; command++) {
        int column = fprintf(out, "  %s", (*command)->name);
        write_wrapped(out, (*command)->summary, column, COMMAND_COLUMNS);
    }
}

void help_write_text(FILE *out, const struct command *command)
{
    if (command->subcommands)
        fprintf(out, "Usage: heaptally %s\n\n", command->usage);
    else
        fprintf(out, "Usage: heaptally %s %s\n\n", command->name, command->usage);
    write_wrapped(out, command->description, 0, 0);
    if (command->subcommands)
        write_commands(out, command);
    write_groups(out, command);
    fputs("\nExamples:\n", out);
    for (size_t i = 0; i < COMMAND_MAX_EXAMPLES && command->examples[i].line; i++) {
        const struct example *example = &command->examples[i];
        fprintf(out, "%s  # %s\n  %s\n", i ? "\n" : "", example->purpose, example->line);
    }
}
