/* This folder holds all that the runtime asks of the dynamic loader. It may use runtime/os.
 *
 * This header finds functions in the loaded modules' dynamic symbol tables. dlsym would allocate,
 * take the loader's main lock and clear the host's dlerror. */
#pragma once

#include <link.h>
#include <stdint.h>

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

/* The address in an entry of a dynamic section. The loader relocates these in place, unless the
 * section is read-only. */
static inline const void *symbols_dynamic_pointer(const ElfW(Dyn) *entry, uintptr_t load_bias)
{
    uintptr_t value = entry->d_un.d_ptr;
    return (const void *)(value < load_bias ? value + load_bias : value);
}

struct symbol {
    void *address; /* NULL: not found. */
    const ElfW(Dyn) *module;
};

/* These two take the lock of dl_iterate_phdr, so the hooks call them at the start. */
struct symbol symbols_find_first(const char *name);
/* The definition that would be used if ours did not exist. */
struct symbol symbols_find_next(const char *name);

void *symbols_find_in(const ElfW(Dyn) *module, const char *name);
const ElfW(Dyn) *symbols_own_module(void);

/* Calls libc's own dl_iterate_phdr. */
void symbols_visit_modules(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context);
