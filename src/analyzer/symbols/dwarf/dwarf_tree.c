#include "analyzer/symbols/dwarf/dwarf_tree.h"

#include <dwarf.h>

enum { DEEPEST_NESTING = 1024, LONGEST_CHAIN = 16 };

struct walk {
    dwarf_tree_visitor *visit;
    void *context;
};

/* Moves to the next sibling. At the end of the list it returns false, and leaves in entry->addr the
 * list's closing null byte, if that is known.
 *
 * Without a DW_AT_sibling attribute, which LLVM omits, dwarf_siblingof() reads all of the entry's
 * descendants again. Passing `children_end` avoids that. */
static bool advance(Dwarf_Die *entry, unsigned char *children_end)
{
    Dwarf_Die next = {0};
    bool has_next;
    if (children_end && dwarf_die_addr_die(dwarf_cu_getdwarf(entry->cu), children_end + 1, &next) &&
        next.cu == entry->cu) {
        has_next = children_end[1] != 0;
    } else {
        next = (Dwarf_Die){0};
        has_next = dwarf_siblingof(entry, &next) == 0;
    }
    *entry = next;
    return has_next;
}

/* Returns the null byte that closes the list of children, or NULL. */
static unsigned char *walk_children(const struct walk *walk, Dwarf_Die *parent,
                                    uintptr_t parent_scope, unsigned depth)
{
    Dwarf_Die entry;
    if (depth > DEEPEST_NESTING || dwarf_haschildren(parent) <= 0 ||
        dwarf_child(parent, &entry) != 0)
        return NULL;
    unsigned char *children_end;
    do {
        uintptr_t scope = parent_scope;
        bool descend = walk->visit(walk->context, &entry, &scope);
        children_end = descend ? walk_children(walk, &entry, scope, depth + 1) : NULL;
    } while (advance(&entry, children_end));
    return entry.addr;
}

void dwarf_tree_walk(Dwarf_Die *root, dwarf_tree_visitor *visit, void *context)
{
    walk_children(&(struct walk){visit, context}, root, 0, 0);
}

Dwarf_Die dwarf_tree_declaration(Dwarf_Die *entry)
{
    Dwarf_Die declaration = *entry, earlier;
    Dwarf_Attribute attribute;
    for (int i = 0; i < LONGEST_CHAIN; i++) {
        if ((!dwarf_attr(&declaration, DW_AT_abstract_origin, &attribute) &&
             !dwarf_attr(&declaration, DW_AT_specification, &attribute)) ||
            !dwarf_formref_die(&attribute, &earlier))
            break;
        declaration = earlier;
    }
    return declaration;
}

uint64_t dwarf_tree_number(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) == 0 ? value : 0;
}

const char *dwarf_tree_string(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}
