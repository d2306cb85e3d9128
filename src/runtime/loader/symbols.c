#include "runtime/loader/symbols.h"

#include "runtime/os/atomic.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/auxv.h>

enum { VERSION_IS_HIDDEN = 0x8000 };

struct symbol_table symbols_table_of(const ElfW(Dyn) *module, uintptr_t load_bias)
{
    struct symbol_table table = {.load_bias = load_bias};
    for (const ElfW(Dyn) *entry = module; entry->d_tag != DT_NULL; entry++) {
        const void *pointer = symbols_dynamic_pointer(entry, load_bias);
        if (entry->d_tag == DT_SYMTAB)
            table.symbols = pointer;
        else if (entry->d_tag == DT_STRTAB)
            table.names = pointer;
        else if (entry->d_tag == DT_VERSYM)
            table.versions = pointer;
        else if (entry->d_tag == DT_GNU_HASH)
            table.gnu_hash = pointer;
        else if (entry->d_tag == DT_HASH)
            table.sysv_hash = pointer;
    }
    return table;
}

/* A non-PIE program that takes a function's address has an undefined symbol with a value. */
static bool defines(const struct symbol_table *table, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &table->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           !(table->versions && table->versions[index] & VERSION_IS_HIDDEN) &&
           strcmp(table->names + symbol->st_name, name) == 0;
}

static uint32_t search_gnu(const struct symbol_table *table, const char *name)
{
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint32_t bucket_count = table->gnu_hash[0];
    uint32_t first_hashed = table->gnu_hash[1];
    const uint32_t *buckets = table->gnu_hash + 4 + table->gnu_hash[2] * (sizeof(ElfW(Addr)) / 4);
    const uint32_t *hashes = buckets + bucket_count - first_hashed;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if ((hashes[index] | 1) == (hash | 1) && defines(table, index, name))
            return index;
        if (hashes[index] & 1)
            break;
    }
    return 0;
}

static uint32_t search_sysv(const struct symbol_table *table, const char *name)
{
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash & 0xf0000000) >> 24) & 0x0fffffff;
    }
    uint32_t bucket_count = table->sysv_hash[0];
    const uint32_t *buckets = table->sysv_hash + 2;
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    while (index && !defines(table, index, name))
        index = buckets[bucket_count + index];
    return index;
}

const ElfW(Sym) *symbols_definition(const struct symbol_table *table, const char *name)
{
    if (!table->symbols || !table->names)
        return NULL;
    uint32_t index = table->gnu_hash    ? search_gnu(table, name)
                     : table->sysv_hash ? search_sysv(table, name)
                                        : 0;
    return index ? &table->symbols[index] : NULL;
}

static void *search(const ElfW(Dyn) *module, uintptr_t load_bias, const char *name)
{
    struct symbol_table table = symbols_table_of(module, load_bias);
    const ElfW(Sym) *symbol = symbols_definition(&table, name);
    if (!symbol)
        return NULL;
    void *address = (void *)(load_bias + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return address;
}

const ElfW(Dyn) *symbols_own_module(void)
{
    return _DYNAMIC;
}

static void *search_module_at(const void *address, const char *name)
{
    struct dl_find_object object;
    if (!address || _dl_find_object((void *)address, &object) != 0)
        return NULL;
    return search(object.dlfo_link_map->l_ld, object.dlfo_link_map->l_addr, name);
}

void *symbols_find_in(const ElfW(Dyn) *module, const char *name)
{
    return search_module_at(module, name);
}

struct query {
    const char *name;
    bool is_searching;
    struct symbol found;
};

static int visit_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct query *query = context;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *module = (const void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
        void *address = query->is_searching ? search(module, info->dlpi_addr, query->name) : NULL;
        if (address)
            query->found = (struct symbol){address, module};
        query->is_searching |= module == symbols_own_module();
    }
    return query->found.address != NULL;
}

/* libc's own function is called: ThreadSanitizer's wrapper allocates before it can pass calls on.
 */
void symbols_visit_modules(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
    __typeof__(dl_iterate_phdr) *iterate =
        search_module_at(gnu_get_libc_version, "dl_iterate_phdr");
    (iterate ? iterate : dl_iterate_phdr)(visit, context);
}

struct symbol symbols_find_first(const char *name)
{
    struct query query = {.name = name, .is_searching = true};
    symbols_visit_modules(visit_module, &query);
    return query.found;
}

struct symbol symbols_find_next(const char *name)
{
    struct query query = {.name = name};
    symbols_visit_modules(visit_module, &query);
    if (query.found.address)
        return query.found;
    /* We were loaded after the module that has it. */
    struct symbol first = symbols_find_first(name);
    return first.module == symbols_own_module() ? (struct symbol){0} : first;
}
