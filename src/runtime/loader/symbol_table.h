/* Reads one loaded module's dynamic symbol table. A module is named by its dynamic section. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

struct symbol_table {
    uintptr_t load_bias;
    const ElfW(Sym) *symbols;
    const char *names;
    const ElfW(Half) *versions;
    const uint32_t *gnu_hash, *sysv_hash;
};

struct symbol_table symbols_table_of(const ElfW(Dyn) *module, uintptr_t load_bias);
/* Returns the default version's entry, or NULL if the module does not define the name. */
const ElfW(Sym) *symbols_definition(const struct symbol_table *table, const char *name);

/* Returns the address of a function or variable, or NULL if the module does not define it. */
void *symbols_address(const ElfW(Dyn) *module, uintptr_t load_bias, const char *name);
/* The same for many searches, with the table and the name's hash found beforehand. */
void *symbols_address_in(const struct symbol_table *table, const char *name, uint32_t hash);
uint32_t symbols_hash(const char *name);

/* The address in an entry of a dynamic section. The loader relocates these in place, unless the
 * section is read-only. The right reading is the one near the entry, which is in the same module.
 * This holds for any link address: gVisor's vDSO is linked for the top of memory. */
static inline const void *symbols_dynamic_pointer(const ElfW(Dyn) *entry, uintptr_t load_bias)
{
    uintptr_t value = entry->d_un.d_ptr;
    uintptr_t moved = value + load_bias;
    bool is_near = labs((long)(value - (uintptr_t)entry)) <= UINT32_MAX;
    bool moved_is_near = labs((long)(moved - (uintptr_t)entry)) <= UINT32_MAX;
    /* Both are near at the low addresses where Valgrind loads libraries. */
    bool is_relocated = is_near && (!moved_is_near || value >= load_bias);
    return (const void *)(is_relocated ? value : moved);
}

/* False if the module's Bloom filter rules the name out. */
static inline bool symbols_may_define(const struct symbol_table *table, uint32_t hash)
{
    const uint32_t *header = table->gnu_hash;
    if (!header || !header[0])
        return !header;
    uint64_t word = ((const uint64_t *)(header + 4))[hash / 64 & (header[2] - 1)];
    return word >> hash % 64 & word >> (hash >> header[3]) % 64 & 1;
}
