/* Walks the tree of DWARF entries, and reads their attributes. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

/* `*scope` starts with the value that the visit of the parent left in it, and is passed on to the
 * entry's children. Returns whether to visit the children. */
typedef bool dwarf_tree_visitor(void *context, Dwarf_Die *entry, uintptr_t *scope);

/* Visits the entries below `root`, each before its children. The outermost entries get scope 0. */
void dwarf_tree_walk(Dwarf_Die *root, dwarf_tree_visitor *visit, void *context);

/* Follows abstract origins and specifications to the entry that first declared the same thing. */
Dwarf_Die dwarf_tree_declaration(Dwarf_Die *entry);

/* The value of one of the entry's own attributes, or 0. */
uint64_t dwarf_tree_number(Dwarf_Die *entry, unsigned name);

/* The value of a string attribute of the entry or of its declarations, or NULL. */
const char *dwarf_tree_string(Dwarf_Die *entry, unsigned name);
