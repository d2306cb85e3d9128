#include "analyzer/report/common/python.h"

#include "analyzer/util/strings.h"

static const struct problem {
    enum format_module_flag flag;
    const char *text;
} problems[] = {
    {FORMAT_MODULE_PYTHON_UNKNOWN,
     "is a version of Python that heaptally does not know, so it was treated as native code; "
     "CPython 3.10 to 3.14 give Python frames"},
    {FORMAT_MODULE_PYTHON_MISMATCHED,
     "is a build of Python whose structures are not as expected, so it was treated as native code"},
    {FORMAT_MODULE_PYTHON_SECOND,
     "is a second Python interpreter in its process, so it was treated as native code"},
    {FORMAT_MODULE_PYTHON_OUT_OF_NAMES,
     "ran Python code with more names than a profile keeps, so the later ones are <unnamed>"},
};

static const struct problem *find_problem(const struct profile *profile, const char **path)
{
    for (uint32_t id = 1; id < profile->module_count; id++) {
        *path = profile->modules[id].path;
        for (size_t i = 0; i < sizeof problems / sizeof *problems; i++)
            if (profile->modules[id].flags & problems[i].flag)
                return &problems[i];
    }
    return NULL;
}

bool python_has_problem(const struct profile *profile)
{
    const char *path;
    return find_problem(profile, &path);
}

void python_add_problem(struct text *text, const struct profile *profile)
{
    const char *path;
    const struct problem *problem = find_problem(profile, &path);
    if (!problem)
        return;
    text_add_printable(text, base_name(path));
    text_add(text, " ");
    text_add(text, problem->text);
}
