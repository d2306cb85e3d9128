/* The man pages, in roff. */
#include "cli/help/help.h"

#include "shared/base/options.h"

#include <ctype.h>

static const char exit_statuses[] =
    "0 when done, 1 when a budget was exceeded, and 2 after a wrong call or unreadable input. "
    "run ends as its command did; it ends with 125 if it fails itself, with 126 if the command "
    "cannot be executed, and with 127 if the command is not found.";

/* Writes text and ends the line. The leading \& keeps a dot or a quote from being a request. */
static void write_line(FILE *out, const char *text)
{
    fputs("\\&", out);
    for (; *text; text++) {
        switch (*text) {
        case '\n':
            fputs("\n.PP\n\\&", out);
            break;
        case '\\':
            fputs("\\e", out);
            break;
        case '-':
            fputs("\\-", out);
            break;
        case '\'':
            fputs("\\(aq", out);
            break;
        case '`':
            fputs("\\(ga", out);
            break;
        default:
            fputc(*text, out);
        }
    }
    fputc('\n', out);
}

static void write_heading(FILE *out, const char *request, const char *title)
{
    fputs(request, out);
    for (; *title; title++)
        fputc(toupper((unsigned char)*title), out);
}

static void write_flag(FILE *out, const struct flag *flag)
{
    char names[128];
    fputs(".TP\n", out);
    if (flag->letter)
        fprintf(out, "\\fB\\-%c\\fR, ", flag->letter);
    snprintf(names, sizeof names, "--%s %s", flag->name, flag->value_name ? flag->value_name : "");
    fputs("\\fB", out);
    write_line(out, names);
    fputs("\\fR", out);
    char buffer[FLAG_HELP_BYTES];
    struct text help = TEXT_IN(buffer);
    flag_add_help(&help, flag);
    write_line(out, help.data);
}

static void write_groups(FILE *out, const struct command *command)
{
    for (size_t i = 0; i < COMMAND_MAX_GROUPS && command->groups[i]; i++) {
        struct flag_list list;
        flags_of_group(command->groups[i], &list);
        write_heading(out, ".SH ", command->groups[i]->title);
        fputc('\n', out);
        for (size_t j = 0; j < list.count; j++)
            write_flag(out, &list.flags[j]);
    }
}

static void write_overview_sections(FILE *out, const struct command *root)
{
    fputs(".SH COMMANDS\n", out);
    for (const struct command *const *command = root->subcommands; *command; command++) {
        fprintf(out, ".TP\n.BR heaptally\\-%s (1)\n", (*command)->name);
        write_line(out, (*command)->summary);
    }
    fputs(".SH ENVIRONMENT\n"
          "The recording options are also variables, for\n.B heaptally run\n"
          "and for a program that is started with\n.BR LD_PRELOAD=libheaptally\\-malloc.so .\n",
          out);
    for (const struct recording_option *option = recording_options; option->flag; option++) {
        fprintf(out, ".TP\n.BI %s= %s\n", option->variable,
                option->value_name ? option->value_name : "1");
        write_line(out, option->help);
    }
    fputs(".TP\n.BI HEAPTALLY_PLAN= FILE\nPatch built-in allocators by this file from\n"
          ".B heaptally plan\n",
          out);
    fputs(".TP\n.B NO_COLOR\nUse no colour on a terminal\n", out);
}

static void write_examples(FILE *out, const struct command *command)
{
    fputs(".SH EXAMPLES\n", out);
    for (size_t i = 0; i < COMMAND_MAX_EXAMPLES && command->examples[i].line; i++) {
        fputs(".TP\n", out);
        write_line(out, command->examples[i].purpose);
        fputs(".B ", out);
        write_line(out, command->examples[i].line);
    }
}

void help_write_man_page(FILE *out, const struct command *command)
{
    bool is_overview = command->subcommands != NULL;
    write_heading(out, is_overview ? ".TH HEAPTALLY" : ".TH HEAPTALLY\\-", command->name);
    fputs(" 1 \"\" \"heaptally " HEAPTALLY_VERSION "\" \"User Commands\"\n.nh\n.ad l\n", out);
    fprintf(out, ".SH NAME\nheaptally%s%s \\- ", is_overview ? "" : "\\-", command->name);
    write_line(out, command->summary);
    fprintf(out, ".SH SYNOPSIS\n.B heaptally %s\n", command->name);
    write_line(out, command->usage);
    fputs(".SH DESCRIPTION\n", out);
    write_line(out, command->description);
    if (is_overview)
        write_overview_sections(out, command);
    write_groups(out, command);
    write_examples(out, command);
    fputs(".SH EXIT STATUS\n", out);
    write_line(out, exit_statuses);
    if (!is_overview)
        fputs(".SH SEE ALSO\n.BR heaptally (1)\n", out);
}
