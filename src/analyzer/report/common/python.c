#include "analyzer/report/common/python.h"

#include "analyzer/profile/model/python.h"
#include "analyzer/util/strings.h"

#include <fnmatch.h>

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

static bool was_wanted(const struct profile *profile)
{
    for (uint32_t id = 1; id < profile->module_count; id++)
        if (profile->modules[id].flags & FORMAT_MODULE_PYTHON_WANTED)
            return !(profile->process.flags & FORMAT_REPORTED_ONLY);
    return false;
}

/* NULL if the module is no interpreter, or one that was followed in full. */
static const char *problem_of(const struct profile *profile, const struct profile_module *module)
{
    for (size_t i = 0; i < sizeof problems / sizeof *problems; i++)
        if (module->flags & problems[i].flag)
            return problems[i].text;
    if (!(module->flags & FORMAT_MODULE_PYTHON) &&
        fnmatch("libpython3.[0-9]*", base_name(module->path), 0) == 0 && was_wanted(profile))
        return "was opened where heaptally could not notice it, so it was treated as native code; "
               "attach once it is open, or name it in LD_PRELOAD";
    return NULL;
}

static const char *find_problem(const struct profile *profile, const char **path)
{
    const char *problem = NULL;
    for (uint32_t id = 1; !problem && id < profile->module_count; id++) {
        *path = profile->modules[id].path;
        problem = problem_of(profile, &profile->modules[id]);
    }
    return problem;
}

bool python_has_problem(const struct profile *profile)
{
    const char *path;
    return find_problem(profile, &path);
}

void python_add_problem(struct text *text, const struct profile *profile)
{
    const char *path;
    const char *problem = find_problem(profile, &path);
    if (!problem)
        return;
    text_add_printable(text, base_name(path));
    text_add(text, " ");
    text_add(text, problem);
}

const char *python_reuse_remark(const struct profile *profile)
{
    if (!profile_follows_python(profile))
        return NULL;
    return profile->process.mode == FORMAT_MODE_SAMPLE
               ? "Python reuses dead tuples, lists, dicts and numbers, so these may count for "
                 "another "
                 "line. --mode count tells the containers apart."
               : "Python reuses dead numbers and the tables of small dicts, so these may count for "
                 "another line.";
}
