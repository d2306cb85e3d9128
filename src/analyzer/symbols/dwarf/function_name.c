#include "analyzer/symbols/dwarf/function_name.h"

#include "analyzer/symbols/dwarf/dwarf_tree.h"
#include "analyzer/symbols/names/demangle.h"

#include <dwarf.h>
#include <string.h>

enum { DEEPEST_SCOPE = 64 };

static const char *name_function(struct function_namer *namer, Dwarf_Die *function, unsigned depth);

static uint64_t key_of(const Dwarf_Die *entry)
{
    return (uintptr_t)entry->addr;
}

static bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

static bool is_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram;
}

static bool note_scope(void *context, Dwarf_Die *entry, uintptr_t *scope)
{
    struct function_namer *namer = context;
    int tag = dwarf_tag(entry);
    if (!is_scope(tag))
        return tag == DW_TAG_lexical_block;
    if (*scope)
        names_check(namer->names, map_put(&namer->scopes, key_of(entry), 0, *scope));
    *scope = key_of(entry);
    return true;
}

/* DWARF entries do not point to their parents, so the whole unit is walked when the first parent in
 * it is needed. */
static bool find_scope(struct function_namer *namer, Dwarf_Die *entry, Dwarf_Die *scope)
{
    Dwarf_Die unit;
    if (!dwarf_diecu(entry, &unit, NULL, NULL))
        return false;
    if (!map_get(&namer->scopes, key_of(&unit), 0)) {
        names_check(namer->names, map_put(&namer->scopes, key_of(&unit), 0, 1));
        dwarf_tree_walk(&unit, note_scope, namer);
    }
    void *address = (void *)(uintptr_t)map_get(&namer->scopes, key_of(entry), 0);
    return address && dwarf_die_addr_die(dwarf_cu_getdwarf(entry->cu), address, scope);
}

/* Unnamed scopes are spelled as the demangler spells them. */
static const char *own_name(Dwarf_Die *scope, const char *member)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    const char *name = dwarf_diename(scope);
    if (!name && dwarf_formref_die(dwarf_attr(scope, DW_AT_signature, &attribute), &type))
        name = dwarf_diename(&type);
    if (name)
        return name;
    if (dwarf_tag(scope) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return starts_with(member, "operator()") ? "{lambda}" : "{unnamed type}";
}

static const char *qualify(struct function_namer *namer, Dwarf_Die *entry, const char *name,
                           unsigned depth)
{
    Dwarf_Die declaration = dwarf_tree_declaration(entry), scope;
    const char *prefix = NULL;
    if (depth < DEEPEST_SCOPE && find_scope(namer, &declaration, &scope))
        prefix = dwarf_tag(&scope) == DW_TAG_subprogram
                     ? name_function(namer, &scope, depth + 1)
                     : qualify(namer, &scope, own_name(&scope, name), depth + 1);
    if (!prefix)
        return names_intern(namer->names, name);
    const char *qualified = string_pool_format(namer->names->strings, "%s::%s", prefix, name);
    names_check(namer->names, qualified);
    return qualified;
}

static bool is_c(Dwarf_Die *entry)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(entry, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static const char *from_linkage_name(struct function_namer *namer, Dwarf_Die *function)
{
    const char *symbol = dwarf_tree_string(function, DW_AT_linkage_name);
    if (!symbol)
        symbol = dwarf_tree_string(function, DW_AT_MIPS_linkage_name);
    const char *name =
        symbol && demangle_is_mangled(symbol) ? demangle(namer->names, symbol) : NULL;
    return name && !demangle_is_mangled(name) ? name : NULL;
}

/* gcc gives no linkage name to a function that is private to its file, but its symbol has the
 * parameters. Where identical functions were folded, the symbol may be another's. */
static const char *from_symbol(struct function_namer *namer, Dwarf_Die *declaration,
                               const char *plain_name)
{
    uint64_t address = map_get(&namer->code, key_of(declaration), 0);
    const char *symbol = address ? symbol_table_find(namer->symbols, address) : NULL;
    const char *name = symbol ? demangle(namer->names, symbol) : NULL;
    if (!name || demangle_is_mangled(name))
        return NULL;
    if (!demangle_is_mangled(symbol))
        return strcmp(name, plain_name) == 0 ? name : NULL;
    size_t length = strcspn(plain_name, "<");
    for (const char *at = name; length && (at = memmem(at, strlen(at), plain_name, length)); at++)
        if ((at == name || at[-1] == ':' || at[-1] == ' ') && strchr("(<[", at[length]))
            return name;
    return NULL;
}

static const char *name_function(struct function_namer *namer, Dwarf_Die *function, unsigned depth)
{
    Dwarf_Die declaration = dwarf_tree_declaration(function);
    const char *name = (const char *)(uintptr_t)map_get(&namer->known, key_of(&declaration), 0);
    if (name)
        return name;
    const char *plain_name = dwarf_diename(function);
    name = from_linkage_name(namer, function);
    if (!name && plain_name && is_c(&declaration))
        name = demangle(namer->names, plain_name);
    if (!name && plain_name && !(name = from_symbol(namer, &declaration, plain_name)))
        name = qualify(namer, &declaration, plain_name, depth);
    if (name)
        names_check(namer->names, map_put(&namer->known, key_of(&declaration), 0, (uintptr_t)name));
    return name;
}

const char *function_namer_name(struct function_namer *namer, Dwarf_Die *function)
{
    return name_function(namer, function, 0);
}

void function_namer_note_code(struct function_namer *namer, Dwarf_Die *function, uint64_t address)
{
    Dwarf_Die declaration = dwarf_tree_declaration(function);
    names_check(namer->names, map_put(&namer->code, key_of(&declaration), 0, address));
}

void function_namer_free(struct function_namer *namer)
{
    map_free(&namer->known);
    map_free(&namer->code);
    map_free(&namer->scopes);
}
