/* Completion scripts for bash and zsh. */
#include "cli/help/help.h"

#include <string.h>

static void write_choices(FILE *out, const struct flag *flag)
{
    for (size_t i = 0; flag_choice(flag, i); i++)
        fprintf(out, "%s%s", i ? " " : "", flag_choice(flag, i));
}

static void write_command_names(FILE *out, const struct command *root)
{
    for (const struct command *const *command = root->subcommands; *command; command++)
        fprintf(out, "%s%s", command == root->subcommands ? "" : " ", (*command)->name);
}

/* bash: two generated tables, and a fixed function that consults them. */

static const char bash_function[] =
    "_heaptally() {\n"
    "    local current=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} i word\n"
    "    local flags operands kind='' choices='' value=''\n"
    "    _heaptally_command \"$command\"\n"
    "    ((COMP_CWORD > 1)) || { flags='--help --version' && operands=name; }\n"
    "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
    "        word=${COMP_WORDS[i]}\n"
    "        if [[ $value ]]; then\n"
    "            [[ $word == = ]] || value=''\n"
    "        elif [[ $word == -- ]]; then\n"
    "            flags=''\n"
    "        elif [[ $flags && $word == -* ]]; then\n"
    "            _heaptally_value \"$command $word\"\n"
    "        elif [[ $operands == program ]]; then\n"
    "            flags='' operands=file\n"
    "            declare -F _command_offset >/dev/null && { _command_offset \"$i\"; return; }\n"
    "        fi\n"
    "    done\n"
    "    [[ $value && $current == = ]] && current=''\n"
    "    kind=${value:-$operands}\n"
    "    [[ ! $value && $flags && $current == -* ]] && kind=choice choices=$flags\n"
    "    case $kind in\n"
    "    name) _heaptally_reply -W \"$(_heaptally_names)\" ;;\n"
    "    choice) _heaptally_reply -W \"$choices\" ;;\n"
    "    pid) _heaptally_reply -W \"$(cd /proc && echo [0-9]*)\" ;;\n"
    "    file) _heaptally_reply -f ;;\n"
    "    directory) _heaptally_reply -d ;;\n"
    "    profile) _heaptally_reply -o plusdirs -f -X '!*.tally' ;;\n"
    "    program) _heaptally_reply -o plusdirs -c ;;\n"
    "    *) COMPREPLY=() ;;\n"
    "    esac\n"
    "}\n\n"
    "_heaptally_reply() {\n"
    "    mapfile -t COMPREPLY < <(compgen \"$@\" -- \"$current\")\n"
    "    [[ $1 == -W ]] || compopt -o filenames 2>/dev/null\n"
    "}\n\n"
    "complete -F _heaptally heaptally\n";

static void write_bash_command(FILE *out, const struct command *command)
{
    static const char *const operands[] = {
        [OPERANDS_NONE] = "none",       [OPERANDS_PROFILES] = "profile",  [OPERANDS_FILES] = "file",
        [OPERANDS_PROGRAM] = "program", [OPERANDS_COMMAND_NAME] = "name",
    };
    struct flag_list list;
    flags_of_command(command, &list);
    fprintf(out, "    %s) operands=%s flags='", command->name, operands[command->operands]);
    for (size_t i = 0; i < list.count; i++)
        fprintf(out, "%s--%s", i ? " " : "", list.flags[i].name);
    fputs("' ;;\n", out);
}

static void write_bash_values(FILE *out, const struct command *command)
{
    static const char *const values[VALUE_PID + 1] = {
        [VALUE_FILE] = "file",
        [VALUE_DIRECTORY] = "directory",
        [VALUE_CHOICE] = "choice",
        [VALUE_PID] = "pid",
    };
    struct flag_list list;
    flags_of_command(command, &list);
    for (const struct flag *flag = list.flags; flag < list.flags + list.count; flag++) {
        if (flag->kind == VALUE_NONE)
            continue;
        fprintf(out, "    '%s --%s'", command->name, flag->name);
        if (flag->letter)
            fprintf(out, " | '%s -%c'", command->name, flag->letter);
        fprintf(out, ") value=%s choices='", values[flag->kind] ? values[flag->kind] : "other");
        write_choices(out, flag);
        fputs("' ;;\n", out);
    }
}

void help_write_bash_completion(FILE *out, const struct command *root)
{
    fputs("# Made by `heaptally help --format bash`.\n\n_heaptally_names() {\n    echo ", out);
    write_command_names(out, root);
    fputs("\n}\n\n_heaptally_command() {\n    case $1 in\n", out);
    for (const struct command *const *command = root->subcommands; *command; command++)
        write_bash_command(out, *command);
    fputs("    esac\n}\n\n_heaptally_value() {\n    case $1 in\n", out);
    for (const struct command *const *command = root->subcommands; *command; command++)
        write_bash_values(out, *command);
    fprintf(out, "    esac\n}\n\n%s", bash_function);
}

/* zsh: one call of _arguments for each command. */

/* Escapes text for a single-quoted specification of _arguments. */
static void write_zsh_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void write_zsh_flag(FILE *out, const struct flag *flag)
{
    static const char *const actions[VALUE_PID + 1] = {
        [VALUE_FILE] = "_files",
        [VALUE_DIRECTORY] = "_files -/",
        [VALUE_PID] = "_pids",
    };
    bool has_value = flag->kind != VALUE_NONE;
    fprintf(out, "            %s", flag->repeats ? "'*'" : "");
    if (flag->letter)
        fprintf(out, "{-%c%s,", flag->letter, has_value ? "+" : "");
    fprintf(out, "--%s%s%s'[", flag->name, has_value ? "=" : "", flag->letter ? "}" : "");
    write_zsh_text(out, flag->help);
    fputc(']', out);
    if (has_value) {
        fputc(':', out);
        write_zsh_text(out, flag->value_name);
        fprintf(out, ":%s", actions[flag->kind] ? actions[flag->kind] : "");
    }
    if (flag->kind == VALUE_CHOICE) {
        fputc('(', out);
        write_choices(out, flag);
        fputc(')', out);
    }
    fputs("' \\\n", out);
}

static void write_zsh_command(FILE *out, const struct command *command)
{
    static const char *const operands[] = {
        [OPERANDS_NONE] = "",
        [OPERANDS_PROFILES] = "'*:profile:_files -g \"*.tally\"'",
        [OPERANDS_FILES] = "'*:file:_files'",
        [OPERANDS_PROGRAM] = "'(-)*::: : _normal'",
        [OPERANDS_COMMAND_NAME] = "':command:_heaptally_names'",
    };
    struct flag_list list;
    flags_of_command(command, &list);
    fprintf(out, "    %s)\n        _arguments -s -S \\\n", command->name);
    for (size_t i = 0; i < list.count; i++)
        write_zsh_flag(out, &list.flags[i]);
    fprintf(out, "            %s ;;\n", operands[command->operands]);
}

void help_write_zsh_completion(FILE *out, const struct command *root)
{
    fputs("#compdef heaptally\n# Made by `heaptally help --format zsh`.\n\n"
          "_heaptally_names() {\n    local -a names=(\n",
          out);
    for (const struct command *const *command = root->subcommands; *command; command++) {
        fprintf(out, "        '%s:", (*command)->name);
        write_zsh_text(out, (*command)->summary);
        fputs("'\n", out);
    }
    fputs("    )\n    _describe command names\n}\n\n"
          "if ((CURRENT == 2)); then\n"
          "    _arguments '--help[Show the help]' '--version[Show the version]' "
          "':command:_heaptally_names'\n"
          "    return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n",
          out);
    for (const struct command *const *command = root->subcommands; *command; command++)
        write_zsh_command(out, *command);
    fputs("esac\n", out);
}
