#include "analyzer/analysis/sites/engines.h"

#include "analyzer/analysis/patterns/patterns.h"
#include "analyzer/util/strings.h"

/* clang-format off */
static const char *const node_modules[] = {"node", "nodejs", "libnode.so*", NULL};
static const char *const jvm_modules[] = {
    "libjvm.so", "libjava.so", "libjli.so", "libjimage.so", "libnet.so", "libnio.so", "libzip.so",
    NULL,
};

/* The JVM's map has "TYPE CLASS.METHOD(TYPES)" for a method, and free text for its own code. */
static const char *const java_methods[] = {"* *.*(*)", NULL};
static const char *const java_library[] = {
    "java.*", "javax.*", "jdk.*", "sun.*", "com.sun.*", NULL,
};

static const char *const go_library[] = {
    "runtime.*", "*._Cfunc_*", "*._C2func_*", "*._cgo_cmalloc", NULL,
};
static const char *const cgo_wrappers[] = {"_cgo_*func_*", NULL};
/* clang-format on */

static bool is_engine_module(const struct analysis *analysis, uint32_t module,
                             const char *const *globs)
{
    const char *path = analysis->modules[module].original_path;
    return path && globs_match(globs, base_name(path));
}

static bool has_module(const struct analysis *analysis, const char *const *globs)
{
    for (uint32_t id = 1; id < analysis->module_count; id++)
        if (is_engine_module(analysis, id, globs))
            return true;
    return false;
}

static bool is_go_library(const struct analysis_location *location)
{
    return location->function &&
           globs_match(location->guessed ? go_library : cgo_wrappers, location->function);
}

/* V8's built-in code and regular expressions have no file. */
static bool is_users_javascript(const struct analysis_location *location)
{
    return location->language == FORMAT_JIT && location->file &&
           !starts_with(location->file, "node:");
}

static bool is_users_java(const struct analysis_location *location)
{
    return location->language == FORMAT_JIT && location->function &&
           globs_match(java_methods, location->function) &&
           !globs_match(java_library, strchr(location->function, ' ') + 1);
}

/* Without a perf map there is no better site than the engine's own functions, so they stay. */
static void mark_engine(struct analysis *analysis, const char *const *modules,
                        bool (*is_users)(const struct analysis_location *))
{
    struct analysis_location *end = analysis->locations + analysis->location_count;
    struct analysis_location *own = analysis->locations;
    if (!has_module(analysis, modules))
        return;
    while (own < end && !is_users(own))
        own++;
    for (struct analysis_location *each = analysis->locations; own < end && each < end; each++) {
        bool is_engines = each->language == FORMAT_JIT
                              ? !is_users_javascript(each) && !is_users_java(each)
                              : is_engine_module(analysis, each->module, modules);
        if (is_engines)
            each->library = each->plumbing = true;
    }
}

void engines_mark(struct analysis *analysis)
{
    mark_engine(analysis, node_modules, is_users_javascript);
    mark_engine(analysis, jvm_modules, is_users_java);
    for (uint32_t id = 1; id < analysis->location_count; id++)
        if (is_go_library(&analysis->locations[id]))
            analysis->locations[id].library = analysis->locations[id].plumbing = true;
}
