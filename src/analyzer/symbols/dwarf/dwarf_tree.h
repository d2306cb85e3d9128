/* Walking the tree of DWARF entries. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

/* `*scope` comes in as the parent left it, and goes to the entry's children. Returns whether to
 * visit those. */
typedef bool dwarf_tree_visitor(void *context, Dwarf_Die *entry, uintptr_t *scope);

/* Visits the entries below `root`, each before its children. The outermost get the scope 0. */
void dwarf_tree_walk(Dwarf_Die *root, dwarf_tree_visitor *visit, void *context);

/* Follows abstract origins and specifications to the entry that first declared the same thing. */
Dwarf_Die dwarf_tree_declaration(Dwarf_Die *entry);

/* The value of one of the entry's own attributes, or 0. */
uint64_t dwarf_tree_number(Dwarf_Die *entry, unsigned name);

/* The same for a string, which may also come from the entry's declarations, or NULL. */
const char *dwarf_tree_string(Dwarf_Die *entry, unsigned name);
