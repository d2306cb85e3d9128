#include "analyzer/symbols/resolve/module.h"

#include "analyzer/symbols/dwarf/dwarf_file.h"
#include "analyzer/symbols/dwarf/dwarf_unit.h"
#include "analyzer/symbols/names/demangle.h"
#include "analyzer/symbols/names/libc_workers.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct search {
    struct finder *finder;
    const struct profile_module *module;
    struct lookup lookup;
    struct names *names;
    struct symbol_table symbols;
    const char *warning;
    bool is_stripped;
};

/* Sets the module's warning, which starts with the module's path. */
__attribute__((format(printf, 2, 3))) static void warn(struct search *search, const char *format,
                                                       ...)
{
    char rest[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rest, sizeof rest, format, arguments);
    va_end(arguments);
    search->warning =
        string_pool_format(search->names->strings, "%s %s", search->module->path, rest);
    names_check(search->names, search->warning);
}

bool module_is_system_runtime(const struct profile_module *module)
{
    static const char *const patterns[] = {"libc.so.*", "ld-linux*.so.*", "libstdc++.so.*",
                                           "libgcc_s.so.*"};
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (fnmatch(patterns[i], basename(module->path), 0) == 0)
            return true;
    return false;
}

/* Units are found by their own ranges, because clang writes no .debug_aranges. */
static void look_in_units(struct search *search, const struct elf_file *file, Dwarf *dwarf)
{
    struct function_namer namer = {.names = search->names, .symbols = &search->symbols};
    const Elf_Data *lines = elf_getdata(elf_file_section(file, ".debug_line"), NULL);
    bool is_whole = true;
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
        if (root.addr)
            is_whole &= dwarf_unit_look_up(&root, lines, file->path, &namer, search->lookup);
    function_namer_free(&namer);
    if (!is_whole)
        warn(search, "lacks some lines, because its .dwo files are gone or were rebuilt; put "
                     "them back, or beside it");
}

static void look_in_dwarf(struct search *search, const struct elf_file *file)
{
    struct dwarf_file own = {0};
    if (!dwarf_file_open(&own, file, DWARF_FOR_LINES)) {
        warn(search, "has debug information that libdw cannot read (%s), so it lacks lines",
             dwarf_errmsg(-1));
        return;
    }
    const char *shared_name = dwarf_file_add_shared(&own, file, search->finder);
    if (shared_name)
        warn(search, "lacks lines, because %s was not found; pass --symbols DIR with it",
             shared_name);
    else
        look_in_units(search, file, own.dwarf);
    dwarf_file_close(&own);
}

static void look_in_symbols(struct search *search)
{
    struct lookup lookup = search->lookup;
    const char *last_symbol = NULL, *function = NULL;
    for (size_t i = 0; i < lookup.count; i++) {
        if (lookup.answers[i].location_count)
            continue;
        const char *symbol = symbol_table_find(&search->symbols, lookup.addresses[i]);
        if (!symbol)
            continue;
        if (symbol != last_symbol)
            function = demangle(search->names, symbol);
        last_symbol = symbol;
        names_extend_answer(search->names, &lookup.answers[i],
                            (struct profile_location){.function = function});
    }
}

static void look_in_files(struct search *search, const struct module_files *files)
{
    const struct elf_file *fullest =
        elf_file_has_symbols(&files->debug) || !files->binary.elf ? &files->debug : &files->binary;
    names_check(search->names, symbol_table_add(&search->symbols, fullest));
    struct elf_file embedded = {0};
    if (!elf_file_has_symbols(fullest) && (elf_file_open_embedded(&embedded, &files->binary) ||
                                           elf_file_open_embedded(&embedded, &files->debug)))
        names_check(search->names, symbol_table_add(&search->symbols, &embedded));
    search->is_stripped = !search->symbols.has_local_functions &&
                          !elf_file_has_dwarf(&files->binary) && !elf_file_has_dwarf(&files->debug);
    if (!elf_file_has_symbols(fullest) && files->binary.elf &&
        fnmatch("libc.so.*", basename(search->module->path), 0) == 0)
        names_check(search->names, libc_workers_add(&search->symbols, &files->binary));

    /* Every stack passes through libc, whose DWARF takes longer to inflate than all the
     * rest of finishing a profile. Its symbols name every function. */
    bool symbols_suffice = !files->debug_was_given && module_is_system_runtime(search->module);
    /* So does every stack of a Python program through the interpreter, which is plumbing there. */
    enum python_role role = search->module->python_role;
    bool skips_dwarf = (role == PYTHON_ROLE_INTERPRETER || role == PYTHON_ROLE_STANDARD) &&
                       search->symbols.has_local_functions &&
                       !search->finder->directories.paths.count;
    if (!skips_dwarf && elf_file_has_dwarf(&files->binary))
        look_in_dwarf(search, &files->binary);
    else if (!skips_dwarf && elf_file_has_dwarf(&files->debug) && !symbols_suffice)
        look_in_dwarf(search, &files->debug);
    look_in_symbols(search);
    symbol_table_free(&search->symbols);
    elf_file_close(&embedded);
}

static void explain_absence(struct search *search, const struct module_files *files)
{
    if (search->module->path[0] != '/')
        return; /* The vDSO has no file. */
    if (search->finder->lacks_process_files && (files->was_rebuilt || files->open_error == ENOENT))
        warn(search,
             "%s here, and the process had its own view of the files, as in a container; pass "
             "--symbols DIR with its copy",
             files->was_rebuilt ? "is another file" : "does not exist");
    else if (files->was_rebuilt)
        warn(search, "was rebuilt after this profile was taken; pass --symbols DIR with the "
                     "original");
    else if (files->open_error == ENOENT)
        warn(search, "was deleted or is not on this system, so its frames have no names; pass "
                     "--symbols DIR with a copy");
    else
        warn(search,
             "cannot be read (%s), so its frames have no names; pass --symbols DIR with a "
             "copy",
             strerror(files->open_error));
}

struct module_outcome module_look_up(struct finder *finder, const struct profile_module *module,
                                     struct lookup lookup, struct names *names)
{
    struct search search = {.finder = finder, .module = module, .lookup = lookup, .names = names};
    struct module_files files;
    finder_find_module(finder, module, &files);
    bool was_found = files.binary.elf || files.debug.elf;
    if (was_found)
        look_in_files(&search, &files);
    else
        explain_absence(&search, &files);
    if (files.is_unverified)
        warn(&search, "has no build ID, so nothing proves that its names are those of the binary "
                      "that ran; link it with -Wl,--build-id");
    module_files_close(&files);
    return (struct module_outcome){was_found, search.is_stripped, search.warning};
}
