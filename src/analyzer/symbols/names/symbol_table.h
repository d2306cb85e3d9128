/* The symbols of one kind in a module, sorted by address. A zeroed table is empty, and takes
 * functions. */
#pragma once

#include "analyzer/symbols/files/elf_file.h"
#include "analyzer/util/array.h"

struct symbol {
    uint64_t start, end;
    uint64_t reach;   /* The highest end of this symbol and all before it. */
    const char *name; /* Points into the file, which must stay open. */
    bool is_local;
    bool is_indirect; /* The code only chooses the function. */
};

enum symbol_kind { SYMBOL_CODE, SYMBOL_DATA, SYMBOL_THREAD_LOCAL, SYMBOL_KIND_COUNT };

struct symbol_table {
    enum symbol_kind kind;
    ARRAY(struct symbol) symbols;
    bool is_sorted;
    bool has_local_functions; /* Every linked binary has some, until it is stripped. */
};

/* Adds the file's full table, or else its dynamic one. False if there is no memory. */
bool symbol_table_add(struct symbol_table *table, const struct elf_file *file);

/* Returns the symbol whose bytes include the address, or NULL; never one that is merely near. If a
 * function has several names, it returns the one that a programmer would call. */
const struct symbol *symbol_table_at(struct symbol_table *table, uint64_t address);
/* Returns the name of that symbol. */
const char *symbol_table_find(struct symbol_table *table, uint64_t address);

void symbol_table_free(struct symbol_table *table);
