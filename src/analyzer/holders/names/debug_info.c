#include "analyzer/holders/names/debug_info.h"

#include "analyzer/analysis/sites/plumbing.h"
#include "analyzer/symbols/dwarf/dwarf_tree.h"
#include "analyzer/symbols/names/demangle.h"
#include "analyzer/util/strings.h"
#include "shared/base/sort.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct indexer {
    struct debug_info *debug;
    struct debug_module *module;
};

static const char *qualified(struct names *names, const char *scope, const char *name)
{
    if (!scope || !name)
        return names_intern(names, name);
    const char *joined = string_pool_format(names->strings, "%s::%s", scope, name);
    names_check(names, joined);
    return joined;
}

/* DWARF 5 may keep the operand in a table of addresses. */
static uint64_t operand_of(Dwarf_Attribute *location, Dwarf_Op *operation)
{
    Dwarf_Attribute entry;
    Dwarf_Addr address = operation->number;
    if (dwarf_getlocation_attr(location, operation, &entry) == 0 &&
        dwarf_formaddr(&entry, &address) != 0)
        dwarf_formudata(&entry, &address);
    return address;
}

static void add_variable(const struct indexer *indexer, Dwarf_Die *variable, const char *scope)
{
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &operations, &count) != 0 || !count)
        return;
    uint8_t last = operations[count - 1].atom;
    bool is_local =
        count == 2 && (last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address);
    bool is_global =
        count == 1 && (last == DW_OP_addr || last == DW_OP_addrx || last == DW_OP_GNU_addr_index);
    if (!is_local && !is_global)
        return;
    struct names *names = indexer->debug->names;
    const char *symbol = dwarf_tree_string(variable, DW_AT_linkage_name);
    struct debug_entry entry = {.start = operand_of(&location, operations),
                                .name = symbol ? demangle(names, symbol)
                                               : qualified(names, scope, dwarf_diename(variable)),
                                .die = *variable};
    struct debug_entries *entries =
        &indexer->module->entries[is_local ? SYMBOL_THREAD_LOCAL : SYMBOL_DATA];
    if (entry.name)
        names_check(names, ARRAY_APPEND(entries, entry));
}

static bool add_function(const struct indexer *indexer, Dwarf_Die *function)
{
    Dwarf_Addr base;
    struct debug_entry entry = {.die = *function};
    ptrdiff_t position = 0;
    while ((position = dwarf_ranges(function, position, &base, &entry.start, &entry.end)) > 0)
        names_check(indexer->debug->names,
                    ARRAY_APPEND(&indexer->module->entries[SYMBOL_CODE], entry));
    return !dwarf_hasattr(function, DW_AT_declaration);
}

/* A definition may stand outside its scope, and refer to a declaration inside. */
static const char *add_record(struct debug_info *debug, Dwarf_Die *record, const char *scope)
{
    Dwarf_Die declaration = dwarf_tree_declaration(record);
    const char *name = debug_info_record_name(debug, &declaration);
    if (!name && !(name = qualified(debug->names, scope, dwarf_diename(record))))
        return scope;
    names_check(debug->names,
                map_put(&debug->name_of_record, (uintptr_t)record->addr, 0, (uintptr_t)name));
    if (dwarf_hasattr(record, DW_AT_byte_size) &&
        !map_get(&debug->definition_of_name, (uintptr_t)name, 0))
        names_check(debug->names, ARRAY_APPEND(&debug->definitions, *record) &&
                                      map_put(&debug->definition_of_name, (uintptr_t)name, 0,
                                              debug->definitions.count));
    return name;
}

/* The scope is an interned name. */
static bool index_entry(void *context, Dwarf_Die *entry, uintptr_t *scope)
{
    const struct indexer *indexer = context;
    struct names *names = indexer->debug->names;
    const char *outer = (const char *)*scope, *name;
    switch (dwarf_tag(entry)) {
    case DW_TAG_variable:
        add_variable(indexer, entry, outer);
        return false;
    case DW_TAG_subprogram:
        if (!add_function(indexer, entry))
            return false;
        *scope = (uintptr_t)qualified(names, outer, dwarf_diename(entry));
        return true;
    case DW_TAG_namespace:
        name = dwarf_diename(entry);
        *scope = (uintptr_t)qualified(names, outer, name ? name : "(anonymous namespace)");
        return true;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        *scope = (uintptr_t)add_record(indexer->debug, entry, outer);
        return true;
    default:
        return dwarf_tag(entry) == DW_TAG_lexical_block;
    }
}

static void index_units(struct indexer *indexer, Dwarf *dwarf)
{
    Dwarf_Die root, inner;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, &type, &root, &inner) == 0;) {
        Dwarf_Die *tree = type == DW_UT_skeleton ? &inner : &root;
        if (tree->addr)
            dwarf_tree_walk(tree, index_entry, indexer);
    }
}

static void read_dwarf(struct debug_info *debug, struct debug_module *module)
{
    const struct module_files *files = &module->files;
    const struct elf_file *file =
        elf_file_has_dwarf(&files->binary) ? &files->binary : &files->debug;
    if (!elf_file_has_dwarf(file) || !dwarf_file_open(&module->dwarf, file, DWARF_FOR_VARIABLES) ||
        dwarf_file_add_shared(&module->dwarf, file, debug->finder))
        return;
    struct indexer indexer = {debug, module};
    index_units(&indexer, module->dwarf.shared ? module->dwarf.shared->dwarf : NULL);
    index_units(&indexer, module->dwarf.dwarf);
    for (size_t kind = 0; kind < SYMBOL_KIND_COUNT; kind++)
        sort_by_first_word(module->entries[kind].items, module->entries[kind].count,
                           sizeof(struct debug_entry));
}

static void read_module(struct debug_info *debug, struct debug_module *module, Dwfl_Module *handle)
{
    struct profile_module wanted = {0};
    wanted.path =
        dwfl_module_info(handle, NULL, &wanted.start, &wanted.end, NULL, NULL, NULL, NULL);
    module->name = base_name(wanted.path);
    module->is_library = plumbing_module(wanted.path);
    if (!dwfl_module_getelf(handle, &module->bias))
        return;
    const unsigned char *id;
    GElf_Addr id_address;
    int id_bytes = dwfl_module_build_id(handle, &id, &id_address);
    if (id_bytes > 0) {
        wanted.build_id_bytes = MIN((uint32_t)id_bytes, sizeof wanted.build_id);
        memcpy(wanted.build_id, id, wanted.build_id_bytes);
    }
    finder_find_module(debug->finder, &wanted, &module->files);
    const struct module_files *files = &module->files;
    const struct elf_file *fullest =
        elf_file_has_symbols(&files->debug) ? &files->debug : &files->binary;
    for (enum symbol_kind kind = 0; kind < SYMBOL_KIND_COUNT; kind++) {
        module->symbols[kind].kind = kind;
        names_check(debug->names, symbol_table_add(&module->symbols[kind], fullest));
    }
    if (!module->is_library)
        read_dwarf(debug, module);
}

struct debug_module *debug_info_module(struct debug_info *debug, Dwfl_Module *handle)
{
    struct debug_module *module =
        (struct debug_module *)(uintptr_t)map_get(&debug->module_of_handle, (uintptr_t)handle, 0);
    if (module || !handle)
        return module;
    module = calloc(1, sizeof *module);
    if (!module || !ARRAY_APPEND(&debug->modules, module)) {
        debug->names->out_of_memory = true;
        free(module);
        return NULL;
    }
    names_check(debug->names,
                map_put(&debug->module_of_handle, (uintptr_t)handle, 0, (uintptr_t)module));
    read_module(debug, module, handle);
    return module;
}

void debug_info_free(struct debug_info *debug)
{
    for (size_t i = 0; i < debug->modules.count; i++) {
        struct debug_module *module = debug->modules.items[i];
        for (size_t kind = 0; kind < SYMBOL_KIND_COUNT; kind++) {
            symbol_table_free(&module->symbols[kind]);
            free(module->entries[kind].items);
        }
        dwarf_file_close(&module->dwarf);
        module_files_close(&module->files);
        free(module);
    }
    free(debug->modules.items);
    map_free(&debug->module_of_handle);
    map_free(&debug->name_of_record);
    map_free(&debug->definition_of_name);
    free(debug->definitions.items);
}

struct debug_entry *debug_entries_up_to(const struct debug_entries *entries, uint64_t address)
{
    size_t count = 0;
    for (size_t high = entries->count; count < high;) {
        size_t middle = count + (high - count) / 2;
        if (entries->items[middle].start <= address)
            count = middle + 1;
        else
            high = middle;
    }
    return count ? &entries->items[count - 1] : NULL;
}

const char *debug_info_record_name(const struct debug_info *debug, const Dwarf_Die *record)
{
    return (const char *)(uintptr_t)map_get(&debug->name_of_record, (uintptr_t)record->addr, 0);
}

bool debug_info_find_record(const struct debug_info *debug, const char *name, Dwarf_Die *record)
{
    uint64_t number = map_get(&debug->definition_of_name, (uintptr_t)name, 0);
    if (number)
        *record = debug->definitions.items[number - 1];
    return number;
}
