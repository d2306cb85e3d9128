#include "analyzer/analysis/suppress/frame_test.h"

#include "analyzer/analysis/patterns/signature.h"
#include "analyzer/util/strings.h"

#include <fnmatch.h>
#include <stdio.h>

enum { NAME_BYTES = 4096 };

#define VALGRIND_ALLOCATOR_OBJECT "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so"

static bool glob_matches(const char *glob, const char *name)
{
    return glob && name && fnmatch(glob, name, 0) == 0;
}

/* A function of glibc has several names, and each tool picks another. */
static bool matches_alias(const char *glob, const char *function)
{
    static const char *const prefixes[] = {"", "_", "__", "__GI_", "__GI___", "__libc_"};
    function += starts_with(function, "__GI_") ? strlen("__GI_") : 0;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        char alias[NAME_BYTES];
        snprintf(alias, sizeof alias, "%s%s", prefixes[i], function + strspn(function, "_"));
        if (glob_matches(glob, alias))
            return true;
    }
    return false;
}

/* Valgrind names an inlined function without its scopes. Compilers differ in how they spell its
 * template arguments, so those are not compared. */
static bool matches_inlined(const char *glob, const char *qualified_name)
{
    char bare_glob[NAME_BYTES];
    snprintf(bare_glob, sizeof bare_glob, "%s", glob);
    for (const char *scope_end; (scope_end = strstr(qualified_name, "::"));)
        qualified_name = scope_end + strlen("::");
    return glob_matches(signature_drop_arguments(bare_glob), qualified_name);
}

static bool matches_function(const struct frame_test *test,
                             const struct analysis_location *location)
{
    const char *function = location->function;
    if (!function)
        return glob_matches(test->glob, "???");
    if (glob_matches(test->glob, function) ||
        (test->demangled && strcmp(test->demangled, function) == 0) ||
        (location->library && matches_alias(test->glob, function)))
        return true;
    struct signature signature = signature_parse(function);
    char name[NAME_BYTES];
    snprintf(name, sizeof name - strlen("::"), "%.*s", (int)signature.name_length, signature.name);
    signature_drop_arguments(name);
    if (location->inlined && matches_inlined(test->glob, name))
        return true;
    memcpy(name + strlen(name), "::", sizeof "::");
    return glob_matches(test->scope_glob, name);
}

/* The glob is "FILE" or "FILE:LINE", without a directory. */
static bool matches_source(const char *glob, const struct analysis_location *location)
{
    char place[NAME_BYTES];
    const char *file = location->file ? base_name(location->file) : "???";
    snprintf(place, sizeof place, "%s:%u", file, location->line);
    return glob_matches(glob, strchr(glob, ':') ? place : file);
}

bool frame_test_matches(const struct frame_test *test, const struct analysis *analysis,
                        const struct analysis_location *location, const char *real_path)
{
    const char *module = analysis->modules[location->module].original_path;
    switch (test->kind) {
    case TEST_FUNCTION:
        return matches_function(test, location);
    case TEST_OBJECT:
        return glob_matches(test->glob, module ? module : "???") ||
               glob_matches(test->glob, real_path);
    case TEST_SOURCE:
        return matches_source(test->glob, location);
    default:
        return glob_matches(test->glob, location->function) ||
               glob_matches(test->glob, location->source_path) || glob_matches(test->glob, module);
    }
}

bool frame_test_matches_allocator(const struct frame_test *test)
{
    static const char *const functions[] = {
        "malloc",         "calloc",        "realloc", "reallocarray", "memalign",
        "posix_memalign", "aligned_alloc", "valloc",  "_Znwm",        "_Znam",
    };
    if (test->kind == TEST_OBJECT)
        return glob_matches(test->glob, VALGRIND_ALLOCATOR_OBJECT) ||
               strstr(test->glob, "vgpreload");
    if (test->kind == TEST_SOURCE)
        return starts_with(test->glob, "vg_replace_malloc.c");
    bool matches = starts_with(test->glob, "_Znw") || starts_with(test->glob, "_Zna");
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        matches |= glob_matches(test->glob, functions[i]);
    return matches;
}
