#include "runtime/loader/symbol_table.h"

#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>

enum { VERSION_IS_HIDDEN = 0x8000 };

struct symbol_table symbols_table_of(const ElfW(Dyn) *module, uintptr_t load_bias)
{
    struct symbol_table table = {.load_bias = load_bias};
    for (const ElfW(Dyn) *entry = module; entry && entry->d_tag != DT_NULL; entry++) {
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

uint32_t symbols_hash(const char *name)
{
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    return hash;
}

static uint32_t search_gnu(const struct symbol_table *table, const char *name, uint32_t hash)
{
    uint32_t bucket_count = table->gnu_hash[0];
    if (!symbols_may_define(table, hash))
        return 0;
    uint32_t first_hashed = table->gnu_hash[1];
    const uint32_t *buckets = table->gnu_hash + 4 + table->gnu_hash[2] * (sizeof(ElfW(Addr)) / 4);
    const uint32_t *hashes = buckets + bucket_count - first_hashed;
    for (uint32_t index = buckets[hash % bucket_count]; index; index++) {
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

static const ElfW(Sym) *search(const struct symbol_table *table, const char *name, uint32_t hash)
{
    if (!table->symbols || !table->names)
        return NULL;
    uint32_t index = table->gnu_hash    ? search_gnu(table, name, hash)
                     : table->sysv_hash ? search_sysv(table, name)
                                        : 0;
    return index ? &table->symbols[index] : NULL;
}

const ElfW(Sym) *symbols_definition(const struct symbol_table *table, const char *name)
{
    return search(table, name, symbols_hash(name));
}

void *symbols_address_in(const struct symbol_table *table, const char *name, uint32_t hash)
{
    const ElfW(Sym) *symbol = search(table, name, hash);
    if (!symbol)
        return NULL;
    void *address = (void *)(table->load_bias + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return address;
}

void *symbols_address(const ElfW(Dyn) *module, uintptr_t load_bias, const char *name)
{
    struct symbol_table table = symbols_table_of(module, load_bias);
    return symbols_address_in(&table, name, symbols_hash(name));
}
