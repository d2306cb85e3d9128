/* Names the functions of one DWARF file, each the same wherever it was inlined or cloned. */
#pragma once

#include "analyzer/symbols/names/lookup.h"
#include "analyzer/symbols/names/symbol_table.h"
#include "analyzer/util/map.h"

#include <elfutils/libdw.h>

/* Set the first two fields, and zero the rest. Entries are keyed by their addresses in memory. */
struct function_namer {
    struct names *names;
    struct symbol_table *symbols;
    struct map known;  /* Declaration to name. */
    struct map code;   /* Declaration to the address of an instance that is not inlined. */
    struct map scopes; /* Entry to the namespace, type or function around it; unit to 1. */
};

/* Tells where a function has code, so that its symbol can supply what DWARF left out. */
void function_namer_note_code(struct function_namer *namer, Dwarf_Die *function, uint64_t address);

/* For a subprogram or an inlined subroutine: interned, demangled and with its scopes, or NULL. */
const char *function_namer_name(struct function_namer *namer, Dwarf_Die *function);

void function_namer_free(struct function_namer *namer);
