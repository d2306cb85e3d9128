#include "analyzer/profile/model/python.h"

#include "analyzer/util/strings.h"

#include <fnmatch.h>

bool python_path_is_installed(const char *path)
{
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/");
}

bool python_path_is_standard(const char *path)
{
    return !python_path_is_installed(path) &&
           (starts_with(path, "<frozen ") || fnmatch("*/lib/python3*/*", path, 0) == 0 ||
            fnmatch("*/lib64/python3*/*", path, 0) == 0);
}

static bool is_named_python(const struct profile_module *module)
{
    const char *name = base_name(module->path);
    return starts_with(name, "python") || starts_with(name, "libpython");
}

/* Whether a library is one of the system's, or lies in PREFIX/lib beside PREFIX/bin/python. */
static bool is_installed_beside(const char *program, const char *path)
{
    size_t length = (size_t)(base_name(program) - program);
    bool is_in_bin = length >= strlen("/bin/") && starts_with(program + length - 5, "/bin/");
    length -= is_in_bin ? strlen("bin/") : 0;
    return starts_with(path, "/lib") || starts_with(path, "/usr/lib") ||
           (is_in_bin && strncmp(path, program, length) == 0 && starts_with(path + length, "lib"));
}

static enum python_role role_of(const struct profile_module *module, const char *program)
{
    if (module->flags & FORMAT_MODULE_PYTHON)
        return is_named_python(module) ? PYTHON_ROLE_INTERPRETER : PYTHON_ROLE_HOST;
    if (module->path == program)
        return PYTHON_ROLE_INTERPRETER;
    if (python_path_is_standard(module->path))
        return PYTHON_ROLE_STANDARD;
    return python_path_is_installed(module->path) ||
                   (program && is_installed_beside(program, module->path))
               ? PYTHON_ROLE_INSTALLED
               : PYTHON_ROLE_NONE;
}

bool profile_follows_python(const struct profile *profile)
{
    for (uint32_t id = 1; id < profile->module_count; id++) {
        uint32_t flags = profile->modules[id].flags;
        if (flags & FORMAT_MODULE_PYTHON && !(flags & FORMAT_MODULE_PYTHON_MISMATCHED))
            return true;
    }
    return false;
}

void profile_find_python_roles(struct profile *profile)
{
    if (!profile_follows_python(profile))
        return;
    const char *program = NULL;
    for (uint32_t id = 1; id < profile->module_count; id++) {
        const struct profile_module *module = &profile->modules[id];
        if (module->flags & FORMAT_MODULE_EXECUTABLE && is_named_python(module))
            program = module->path;
    }
    for (uint32_t id = 1; id < profile->module_count; id++)
        profile->modules[id].python_role = role_of(&profile->modules[id], program);
}
