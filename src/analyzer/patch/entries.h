/* Finds the entry points of the allocators in a module by their names. */
#pragma once

#include "analyzer/patch/code.h"
#include "shared/heap/entry_points.h"

enum allocator_family {
    FAMILY_JEMALLOC,
    FAMILY_MIMALLOC,
    FAMILY_TCMALLOC,
    FAMILY_TBB,
    FAMILY_MALLOC, /* The standard names, whichever allocator is behind them. */
    FAMILY_RUST,   /* A #[global_allocator]. */
    FAMILY_COUNT,
};

struct entry {
    const char *name;
    uint64_t address;
    enum allocator_family family;
    enum entry_shape shape;
    char signature[8];
};

struct entries {
    ARRAY(struct entry) list;
    uint64_t heap_visitor; /* ENTRY_HEAP_VISITOR, or 0. */
    bool lacks_symbols;    /* Some of the allocator's entry points have no names. */
};

/* Finds those of each family of which the module has both an allocation and a free. The caller
 * frees the list's items. */
void entries_find(struct code *code, const struct symbol_table *symbols, bool is_stripped,
                  struct entries *entries);

/* Adds the function if it is a known wrapper of jemalloc, and returns whether it is. */
bool entries_add_wrapper(struct entries *entries, const struct symbol *symbol);

/* Sorts by family, and so puts first the best-known name of a function that has several. */
void entries_sort(struct entries *entries);

bool entries_have(const struct entries *entries, enum allocator_family family);
void entries_drop(struct entries *entries, enum allocator_family family);
