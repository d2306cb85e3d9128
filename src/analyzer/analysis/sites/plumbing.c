#include "analyzer/analysis/sites/plumbing.h"

#include "analyzer/analysis/patterns/signature.h"
#include "analyzer/analysis/sites/engines.h"
#include "analyzer/analysis/sites/matches.h"
#include "analyzer/analysis/sites/python.h"
#include "analyzer/util/string_pool.h"
#include "analyzer/util/strings.h"

#include <stdlib.h>

#define HEAPTALLY_CRATE "*/bindings/rust/src/"

/* clang-format off */
static const char *const loader_modules[] = {"ld-linux*", "ld-2.*", "ld.so*", "ld64.so*", NULL};

static const char *const library_modules[] = {
    "libc.so*", "libc-2.*", "ld-musl-*", "libc.musl-*",
    "libpthread[.-]*", "libdl[.-]*", "librt[.-]*", "libm.so*",
    "libresolv[.-]*", "libnss_*", "linux-vdso*", "\\[vdso]", "libgcc_s.so*",
    "libstdc++.so*", "libc++.so*", "libc++abi.so*", "libstd-*.so",
    "libjemalloc*", "libtcmalloc*", "libmimalloc*", "libtbbmalloc*",
    "libheaptally.so*", "libheaptally-*", NULL,
};

static const char *const library_files[] = {
    "*/include/c++/*", "*/include/*/c++/*",
    "*/usr/include/bits/*", "*/usr/include/*-linux-*/bits/*",
    "/rustc/*", "/rust/deps/*", "/usr/src/rustc-*", "*/rustlib/src/rust/library/*",
    "*/heaptally.h", "*/heaptally.hpp",
    HEAPTALLY_CRATE "allocator.rs", HEAPTALLY_CRATE "guards.rs", HEAPTALLY_CRATE "hooks.rs",
    HEAPTALLY_CRATE "pool.rs", HEAPTALLY_CRATE "report.rs", HEAPTALLY_CRATE "snapshot.rs",
    HEAPTALLY_CRATE "usage.rs", NULL,
};

/* Where Cargo unpacks dependencies, below any CARGO_HOME, and where distributions put them. */
static const char *const dependency_files[] = {
    "*/registry/src/*.rs", "*/git/checkouts/*.rs", "*/cargo/registry/*.rs", NULL,
};

/* Names without a scope. */
static const char *const plain_functions[] = {
    "malloc", "calloc", "realloc", "reallocarray", "posix_memalign", "aligned_alloc", "memalign",
    "valloc", "pvalloc", "mallocx", "rallocx", "strdup", "strndup", "operator new*",
    "je_*alloc*", "_rjem_*", "tc_*alloc*", "tc_new*", "mi_*alloc*", "mi_new*", "heaptally_*",
    "_start", "__libc_start_*", "__libc_csu_init", "__cxa_*", "__gthread_*",
    "execute_native_thread_routine", "__rust_*", "__rdl_*", "__rg_*",
    "libc_start_main_stage2", "opendir", "fdopendir", "scandir", "_GLOBAL__sub_I_eh_alloc*", NULL,
};

static const char *const scoped_functions[] = {
    "std::*", "__gnu_cxx::*", "__gnu_debug::*", "__cxxabiv1::*", "heaptally::*", "tcmalloc::*",
    "__rustc*::*", "*::_::__r*alloc*", NULL,
};

static const char *const rust_library_paths[] = {
    "alloc::*", "core::*", "std::*", "hashbrown::*", "heaptally::*", NULL,
};

/* Whoever implements these is an allocator, or got them from a blanket implementation. */
static const char *const rust_plumbing_traits[] = {"core::alloc::*", "alloc::*", NULL};

/* The standard library implements these for types of the user that it has never heard of. */
static const char *const rust_blanket_methods[] = {
    "* as core::convert::Into<*", "* as core::convert::TryInto<*", "<alloc::boxed::Box<dyn *", NULL,
};

/* Rust's allocator, containers and adapters, which work for whoever calls them. */
static const char *const rust_generic_paths[] = {
    "alloc::*", "core::*", "hashbrown::*", "std::alloc::*", "std::sys::alloc::*", "__r*alloc*", NULL,
};

/* What these allocate stays with the library. glibc's debug information adds prefixes such as
 * "__GI_". Functions that hand memory to their caller, like strdup and fopen, are not here. */
static const char *const keeping_functions[] = {
    "*_IO_*doalloc*", "*pthread_create*", "*pthread_setspecific", "*atexit*", "*on_exit",
    "*register_atfork", "*setlocale", "*gettext", "*gconv_find*", "*gconv_load*", "*setenv", "*add_to_environ",
    "*putenv", "*strerror", "*strerror_l", "*strsignal", "*tzset*", "*tz_convert", "*localtime*",
    "*gmtime*", "*mktime", "*ctime", "*ctime_r", "*strftime*", "*getpw[nue]*", "*getgr[nge]*",
    "*gethostby*", "*getservby*", "*getprotoby*", "*_nss_*", "*resolv_context*", "*syslog*",
    "*dlopen*", "*dlerror*", "*dlsym", "*_dl_catch_*",
    "_dl_non_dynamic_init", "Py_Initialize*", "_GLOBAL__sub_I_eh_alloc*",
    "*wcsmbs_*", "*mb*towc*", "*wc*tomb*", "*btowc", "*wctob",
    "std::ios_base::sync_with_stdio*", "std::ios_base::Init::*",
    "std::rt::init*", "std::io::stdio::stdout*", "std::io::stdio::stdin*",
    "std::sys::*::stack_overflow::*", NULL,
};
/* clang-format on */

static const char *skip_rust_sigils(const char *type)
{
    static const char *const sigils[] = {"&", "mut ", "*const ", "*mut ", "dyn ", "[", "("};
    for (size_t i = 0; i < sizeof sigils / sizeof *sigils;) {
        if (starts_with(type, sigils[i])) {
            type += strlen(sigils[i]);
            i = 0;
        } else {
            i++;
        }
    }
    return type;
}

/* Whether a path between start and end belongs to a crate outside the standard library. */
static bool mentions_other_crate(const char *start, const char *end)
{
    for (const char *word = start; word < end;) {
        size_t length = strcspn(word, "<>[](), ;&*");
        if (*word != ':' && memchr(word, ':', length) && !globs_match(rust_library_paths, word))
            return true;
        word += length ? length : 1;
    }
    return false;
}

/* Rust lets a crate implement a foreign trait for a foreign type if one of its own types takes
 * part, as in "<String as From<Mine>>". Instances of the library's generic code look alike, as in
 * "<Vec<Mine> as Extend<Mine>>". The file tells them apart. Without one, only a method that has the
 * user's type in the trait alone counts as the user's. */
static bool may_be_users_impl(const char *function, const char *trait, const char *file)
{
    const char *end = signature_skip_brackets(function);
    if (file)
        return !starts_with(function, "<heaptally::") && mentions_other_crate(function, end);
    return mentions_other_crate(trait, end) && !mentions_other_crate(function, trait) &&
           !globs_match(rust_blanket_methods, function);
}

/* "<Type as Trait>::method" was usually written in the crate of the type or in that of the trait.
 */
static bool is_library_method(const char *function, const char *file)
{
    const char *type = skip_rust_sigils(function + 1);
    bool is_primitive_or_generic = type[strcspn(type, ":<>[](), ;")] != ':';
    bool is_library_type = is_primitive_or_generic || globs_match(rust_library_paths, type);
    const char *trait = signature_find_trait(function);
    if (!trait)
        return is_library_type;
    trait += strlen(" as ");
    return globs_match(rust_plumbing_traits, trait) ||
           (is_library_type && globs_match(rust_library_paths, trait) &&
            !may_be_users_impl(function, trait, file));
}

/* New compilers write symbols that libiberty cannot demangle, but their scope is still easy to
 * read: after the marks for local and nested names and the qualifiers, "St" is std::, and "Sa" and
 * its kin are std::allocator and the like. */
static bool is_mangled_library_name(const char *symbol)
{
    static const char *const scopes[] = {"S[tabsiod]*", "9__gnu_cxx*", NULL};
    return globs_match(scopes, symbol + strlen("_Z") + strspn(symbol + strlen("_Z"), "ZNrVKRO"));
}

bool plumbing_function(const char *function, const char *file)
{
    if (*function == '<')
        return strstr(function, ">::") && is_library_method(function, file);
    if (starts_with(function, "_Z"))
        return is_mangled_library_name(function);
    struct signature signature = signature_parse(function);
    bool may_be_rust = !signature.has_parameters && (!file || ends_with(file, ".rs"));
    if (may_be_rust && globs_match(rust_library_paths, function))
        return true;
    /* The start decides, and template arguments must not: "f<a::b>" has no scope. */
    char start[128] = "";
    size_t length = strcspn(signature.name, "<(");
    memcpy(start, signature.name, length < sizeof start ? length : sizeof start - 1);
    return globs_match(strstr(start, "::") ? scoped_functions : plain_functions, start);
}

bool plumbing_file(const char *path)
{
    return globs_match(library_files, path);
}

static bool is_loader(const char *path)
{
    return path && globs_match(loader_modules, base_name(path));
}

bool plumbing_module(const char *path)
{
    return is_loader(path) || globs_match(library_modules, base_name(path));
}

/* Where inlining was not recorded, the user's function shows with the file of a library header.
 * rustc always records it. */
static bool file_tells_owner(const struct analysis_location *location)
{
    return location->inlined || !location->function || *location->function == '_' ||
           (location->file && ends_with(location->file, ".rs"));
}

enum verdict { UNJUDGED, BUILT_IN, OWN };

/* Judges each distinct string only once. */
static bool is_built_in(uint8_t (*verdicts)[PATTERN_SUBJECT_COUNT], enum pattern_subject subject,
                        const char *name, const char *file)
{
    uint8_t *verdict = &verdicts[string_pool_number(name)][subject];
    if (name && *verdict == UNJUDGED) {
        bool built_in = subject == PATTERN_FUNCTION ? plumbing_function(name, file)
                        : subject == PATTERN_FILE   ? plumbing_file(name)
                                                    : plumbing_module(name);
        *verdict = built_in ? BUILT_IN : OWN;
    }
    return *verdict == BUILT_IN;
}

static bool mark_libraries(struct analysis *analysis)
{
    uint8_t(*verdicts)[PATTERN_SUBJECT_COUNT] =
        calloc((size_t)string_pool_count(analysis->strings) + 1, sizeof *verdicts);
    if (!verdicts)
        return false;
    for (uint32_t id = 1; id < analysis->location_count; id++) {
        struct analysis_location *location = &analysis->locations[id];
        const char *module = analysis->modules[location->module].original_path;
        location->plumbing = location->library =
            is_built_in(verdicts, PATTERN_MODULE, module, NULL) ||
            (file_tells_owner(location) &&
             is_built_in(verdicts, PATTERN_FILE, location->source_path, NULL)) ||
            is_built_in(verdicts, PATTERN_FUNCTION, location->function, location->file);
    }
    free(verdicts);
    return true;
}

static bool is_rust_code(const struct analysis_location *location)
{
    return !location->library && location->file && ends_with(location->file, ".rs");
}

/* Cargo's dependencies are plumbing, unless there is no other Rust code: `cargo install` builds the
 * program itself from the registry. */
static void mark_dependencies(struct analysis *analysis)
{
    struct analysis_location *end = analysis->locations + analysis->location_count;
    struct analysis_location *own = analysis->locations;
    while (own < end && (!is_rust_code(own) || globs_match(dependency_files, own->source_path)))
        own++;
    for (struct analysis_location *each = analysis->locations; own < end && each < end; each++)
        each->plumbing |= is_rust_code(each) && globs_match(dependency_files, each->source_path);
}

/* In a Rust program, the C function main is the compiler's: it only calls lang_start. */
static bool mark_rust_entries(struct analysis *analysis)
{
    bool *is_rust = calloc(analysis->module_count, sizeof *is_rust);
    if (!is_rust)
        return false;
    struct analysis_location *end = analysis->locations + analysis->location_count;
    for (struct analysis_location *each = analysis->locations; each < end; each++)
        if (each->library && each->function && starts_with(each->function, "std::rt::lang_start"))
            is_rust[each->module] = true;
    for (struct analysis_location *each = analysis->locations; each < end; each++)
        if (is_rust[each->module] && each->function && strcmp(each->function, "main") == 0)
            each->library = each->plumbing = true;
    free(is_rust);
    return true;
}

/* A static program holds libc itself. libc comes last on the linker's command line, so its code
 * comes last too, from the function that calls main onward. That code has no line numbers. */
static bool mark_static_libc(struct analysis *analysis)
{
    static const char *const starters[] = {"__libc_start_main*", "libc_start_main_stage2", NULL};
    struct {
        uint64_t libc, main;
    } *starts = calloc(analysis->module_count, sizeof *starts);
    if (!starts)
        return false;
    struct analysis_location *end = analysis->locations + analysis->location_count;
    for (struct analysis_location *each = analysis->locations; each < end; each++) {
        if (each->library && each->function && globs_match(starters, each->function))
            starts[each->module].libc = each->address;
        else if (each->function && strcmp(each->function, "main") == 0)
            starts[each->module].main = each->address;
    }
    for (struct analysis_location *each = analysis->locations; each < end; each++) {
        uint64_t libc = starts[each->module].libc;
        if (libc > starts[each->module].main && each->address > libc && !each->file)
            each->library = each->plumbing = true;
    }
    free(starts);
    return true;
}

static bool keeps_memory(const struct analysis *analysis, const struct analysis_location *location)
{
    /* A template's name may hold the user's names. */
    return is_loader(analysis->modules[location->module].path) ||
           (location->language == FORMAT_NATIVE && location->function &&
            !strchr(location->function, '<') && globs_match(keeping_functions, location->function));
}

bool plumbing_mark(struct analysis *analysis, const struct patterns *ignore)
{
    struct matches ignored;
    bool ok = matches_find(&ignored, analysis, ignore, NULL) && mark_libraries(analysis) &&
              mark_static_libc(analysis) && mark_rust_entries(analysis);
    if (ok) {
        mark_dependencies(analysis);
        engines_mark(analysis);
        python_mark_plumbing(analysis);
    }
    for (uint32_t id = 1; ok && id < analysis->location_count; id++) {
        struct analysis_location *location = &analysis->locations[id];
        location->plumbing |= ignored.locations[id];
        location->keeps_memory = location->library && keeps_memory(analysis, location);
    }
    matches_free(&ignored);
    return ok;
}

uint32_t plumbing_stand_in(const struct analysis *analysis, uint32_t node)
{
    uint32_t python = python_innermost_location(analysis, node);
    if (python)
        return python;
    struct stack_walk walk = stack_walk_from(analysis, node);
    uint32_t innermost = stack_walk_next(&walk);
    for (uint32_t id = innermost; id; id = stack_walk_next(&walk)) {
        const char *function = analysis->locations[id].function;
        if (!function)
            break;
        if (!globs_match(rust_generic_paths, function + strspn(function, "<")))
            return id;
    }
    return innermost;
}

bool plumbing_keeps(const struct analysis *analysis, uint32_t node)
{
    struct stack_walk walk = stack_walk_from(analysis, node);
    for (uint32_t id; (id = stack_walk_next(&walk)) && analysis->locations[id].library;) {
        if (analysis->locations[id].keeps_memory)
            return true;
    }
    return false;
}
