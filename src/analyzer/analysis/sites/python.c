#include "analyzer/analysis/sites/python.h"

#include "analyzer/analysis/patterns/patterns.h"
#include "analyzer/profile/model/python.h"
#include "analyzer/util/strings.h"

/* clang-format off */
static const char *const interpreter_files[] = {
    "*Objects/*", "*Python/*", "*Modules/*", "*Parser/*", "*Include/*", NULL,
};
/* clang-format on */

/* The methods that dataclasses, namedtuple and attrs write for the user's classes. */
static bool is_generated_method(const struct analysis_location *location)
{
    const char *function = location->function;
    if (strcmp(location->source_path, "<string>") != 0)
        return starts_with(location->source_path, "<attrs generated ");
    return starts_with(function, "__create_fn__") || strcmp(function, "__init__") == 0 ||
           (strcmp(function, "<lambda>") == 0 && location->line == 1);
}

static bool has_command_text(const struct analysis *analysis)
{
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        const struct profile_process *process = &analysis->sources[i].profile->process;
        for (uint32_t j = 1; j < process->argument_count && *process->arguments[j] == '-'; j++)
            if (ends_with(process->arguments[j], "c"))
                return true;
    }
    return false;
}

/* Neither the few lines that start an installed program, nor text that a package has compiled. */
static bool is_users_own(const struct analysis_location *location, bool has_command_text)
{
    const char *path = location->source_path;
    if (*path == '<')
        return strcmp(path, "<stdin>") == 0 || (has_command_text && strcmp(path, "<string>") == 0);
    return !python_path_is_installed(path) && (!strstr(path, "/bin/") || ends_with(path, ".py") ||
                                               strcmp(location->function, "<module>") != 0);
}

static void mark_native(const struct analysis *analysis, struct analysis_location *location)
{
    const struct profile_module *module = analysis->modules[location->module].original;
    enum python_role role = module ? module->python_role : PYTHON_ROLE_NONE;
    location->is_interpreter =
        role == PYTHON_ROLE_INTERPRETER ||
        (role == PYTHON_ROLE_HOST &&
         (!location->source_path || globs_match(interpreter_files, location->source_path))) ||
        /* Its headers have inline functions, which end up in extension modules. */
        (location->inlined && location->source_path &&
         strstr(location->source_path, "/include/python3"));
    location->library |= location->is_interpreter || role == PYTHON_ROLE_STANDARD;
    location->plumbing |= location->library || role == PYTHON_ROLE_INSTALLED;
}

static bool is_python(const struct analysis_location *location)
{
    return location->language == FORMAT_PYTHON && location->function && location->source_path;
}

/* Installed packages are plumbing unless there is no other code: the program itself may be one. */
void python_mark_plumbing(struct analysis *analysis)
{
    struct analysis_location *end = analysis->locations + analysis->location_count;
    bool has_own_code = false, has_text = has_command_text(analysis);
    for (struct analysis_location *each = analysis->locations + 1; each < end; each++) {
        if (!is_python(each)) {
            mark_native(analysis, each);
            continue;
        }
        each->plumbing = each->library =
            python_path_is_standard(each->source_path) || is_generated_method(each);
        has_own_code |= !each->library && is_users_own(each, has_text);
    }
    for (struct analysis_location *each = analysis->locations; has_own_code && each < end; each++)
        each->plumbing |= is_python(each) && python_path_is_installed(each->source_path);
}

uint32_t python_innermost_location(const struct analysis *analysis, uint32_t node)
{
    struct stack_walk walk = stack_walk_from(analysis, node);
    uint32_t id = stack_walk_next(&walk);
    while (id && analysis->locations[id].language != FORMAT_PYTHON)
        id = stack_walk_next(&walk);
    return id;
}
