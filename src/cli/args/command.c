#include "cli/args/command.h"

#include "shared/base/options.h"

#include <assert.h>
#include <string.h>

const struct command *command_named(const struct command *root, const char *name)
{
    for (const struct command *const *command = root->subcommands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
    }
    return NULL;
}

int command_error_status(const struct command *command)
{
    /* The status 2 could be taken for that of the program which the command runs. */
    return command->operands == OPERANDS_PROGRAM ? STATUS_RUN_FAILED : STATUS_ERROR;
}

static void add_flag(struct flag_list *list, struct flag flag)
{
    assert(list->count < COMMAND_MAX_FLAGS);
    list->flags[list->count++] = flag;
}

static bool is_among(const char *name, const char *const *names)
{
    for (; names && *names; names++) {
        if (strcmp(*names, name) == 0)
            return true;
    }
    return false;
}

static struct flag flag_for_recording_option(const struct recording_option *option)
{
    static const enum value_kind kinds[] = {
        [OPTION_CHOICE] = VALUE_CHOICE, [OPTION_PATH] = VALUE_FILE,   [OPTION_SIZE] = VALUE_SIZE,
        [OPTION_COUNT] = VALUE_COUNT,   [OPTION_SWITCH] = VALUE_NONE,
    };
    return (struct flag){
        .name = option->flag,
        .letter = strcmp(option->flag, "output") == 0 ? 'o' : 0,
        .value_name = option->value_name,
        .kind = kinds[option->type],
        .help = option->help,
        .choices = option->choices,
    };
}

static void add_group(struct flag_list *list, const struct flag_group *group)
{
    for (const struct flag *flag = group->flags; flag && flag->name; flag++)
        add_flag(list, *flag);
    if (!group->has_recording_options)
        return;
    for (const struct recording_option *option = recording_options; option->flag; option++) {
        if (!is_among(option->flag, group->without))
            add_flag(list, flag_for_recording_option(option));
    }
}

void flags_of_group(const struct flag_group *group, struct flag_list *list)
{
    list->count = 0;
    add_group(list, group);
}

void flags_of_command(const struct command *command, struct flag_list *list)
{
    list->count = 0;
    for (size_t i = 0; i < COMMAND_MAX_GROUPS && command->groups[i]; i++)
        add_group(list, command->groups[i]);
    add_flag(list, (struct flag){.name = "help", .letter = 'h', .help = "Show the help"});
}

const struct flag *flag_named(const struct flag_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->flags[i].name, name) == 0)
            return &list->flags[i];
    }
    return NULL;
}

const char *flag_choice(const struct flag *flag, size_t index)
{
    if (flag->choice_at)
        return flag->choice_at(index);
    return flag->choices ? flag->choices[index] : NULL;
}

void flag_add_help(struct text *text, const struct flag *flag)
{
    bool names_all = true;
    for (size_t i = 0; flag_choice(flag, i); i++)
        names_all &= strstr(flag->help, flag_choice(flag, i)) != NULL;
    text_add(text, flag->help);
    for (size_t i = 0; !names_all && flag_choice(flag, i); i++) {
        text_add(text, i == 0 ? ": " : flag_choice(flag, i + 1) ? ", " : " or ");
        text_add(text, flag_choice(flag, i));
    }
}
