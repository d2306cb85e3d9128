/* Names the functions of one DWARF file. A function has the same name wherever it was inlined or
 * cloned. */
#pragma once

#include "analyzer/symbols/names/lookup.h"
#include "analyzer/symbols/names/symbol_table.h"
#include "analyzer/util/map.h"

#include <elfutils/libdw.h>

/* Set the first two fields, and zero the rest. Entries are keyed by their addresses in memory. */
struct function_namer {
    struct names *names;
    struct symbol_table *symbols;
    struct map known; /* Maps a declaration to its name. */
    struct map code;  /* Maps a declaration to the address of an instance that is not inlined. */
    /* Maps an entry to the namespace, type or function around it, and a walked unit to 1. */
    struct map scopes;
};

/* Records where a function has code, so that its symbol can supply what DWARF left out. */
void function_namer_note_code(struct function_namer *namer, Dwarf_Die *function, uint64_t address);

/* The name of a subprogram or inlined subroutine, interned, demangled and with its scopes, or NULL.
 */
const char *function_namer_name(struct function_namer *namer, Dwarf_Die *function);

void function_namer_free(struct function_namer *namer);
