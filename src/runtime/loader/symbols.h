/* Finds functions in the loaded modules' dynamic symbol tables. dlsym would allocate,
 * take the loader's main lock and clear the host's dlerror. */
#pragma once

#include "runtime/loader/objects.h"
#include "runtime/loader/symbol_table.h"

struct symbol {
    void *address; /* NULL: not found. */
    const ElfW(Dyn) *module;
};

/* These two take the lock of dl_iterate_phdr, so the hooks call them at the start. */
struct symbol symbols_find_first(const char *name);
/* The definition that would be used if ours did not exist. */
struct symbol symbols_find_next(const char *name);

/* Looks in one module, which is given by any address within it. */
void *symbols_find_in(const void *within, const char *name);
const ElfW(Dyn) *symbols_own_module(void);

/* Between these two, searches are quicker. Meanwhile there must be one thread, and no module may be
 * loaded or unloaded. */
void symbols_hold_modules(void);
void symbols_release_modules(void);
