/* What the symbols and the DWARF of a process's modules say about its data. A module is read when
 * it is first asked for. Addresses within a module are those of its ELF file. */
#pragma once

#include "analyzer/process/attach/target.h"
#include "analyzer/symbols/dwarf/dwarf_file.h"
#include "analyzer/symbols/names/lookup.h"
#include "analyzer/symbols/names/symbol_table.h"
#include "analyzer/util/map.h"

/* A variable at a fixed place, or a range of a function's code. */
struct debug_entry {
    uint64_t start, end; /* A variable has no end, because its type gives its size. */
    const char *name;    /* Of a variable, with its scopes. */
    Dwarf_Die die;
};

/* Sorted by start. */
struct debug_entries {
    struct debug_entry *items;
    size_t count, capacity;
};

struct debug_module {
    const char *name; /* Without its directory. */
    uint64_t bias;
    bool
        is_library; /* It is libc, an allocator or the like, and holds nothing of its own accord. */
    struct symbol_table symbols[SYMBOL_KIND_COUNT];
    struct debug_entries entries[SYMBOL_KIND_COUNT];

    struct module_files files;
    struct dwarf_file dwarf;
};

/* Set the first three fields, and zero the rest. */
struct debug_info {
    const struct target *target;
    struct finder *finder;
    struct names *names;

    ARRAY(struct debug_module *) modules;
    struct map module_of_handle;
    struct map name_of_record;
    struct map definition_of_name; /* An index in `definitions`, plus one. */
    ARRAY(Dwarf_Die) definitions;
};

/* NULL for a NULL handle. */
struct debug_module *debug_info_module(struct debug_info *debug, Dwfl_Module *handle);
void debug_info_free(struct debug_info *debug);

/* The last entry that starts at or below the address, or NULL. */
struct debug_entry *debug_entries_up_to(const struct debug_entries *entries, uint64_t address);

/* The name of a struct, class or union with its scopes, or NULL. It is interned. */
const char *debug_info_record_name(const struct debug_info *debug, const Dwarf_Die *record);
/* Looks for the definition of the record of this interned name, in the modules read so far. */
bool debug_info_find_record(const struct debug_info *debug, const char *name, Dwarf_Die *record);
