/* Only the expressions that compilers use for variables with pointers in them are understood: a
 * register, or a register or the frame's base plus an offset. */
#include "analyzer/holders/names/locations.h"

#include <dwarf.h>

enum { DEEPEST_SCOPE = 256 };

struct locator {
    const struct frame *frame;
    uint64_t instruction; /* In the module's file. */
    uint64_t frame_base;  /* 0: unknown. */
    variable_visitor *visit;
    void *context;
};

static bool read_register(const struct frame *frame, unsigned number, uint64_t *value)
{
    if (number >= PROCESSOR_DWARF_REGISTERS || !(frame->known_registers & 1U << number))
        return false;
    *value = frame->registers[number];
    return true;
}

static bool evaluate(const struct locator *locator, const Dwarf_Op *operations, size_t count,
                     struct variable_part *part)
{
    part->is_in_memory = count == 1;
    if (!count || (count > 1 && (count > 2 || operations[1].atom != DW_OP_stack_value)))
        return false;
    const unsigned atom = operations->atom;
    uint64_t base = atom == DW_OP_call_frame_cfa ? locator->frame->end
                    : atom == DW_OP_fbreg        ? locator->frame_base
                                                 : 0;
    if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) {
        part->is_in_memory = false;
        return read_register(locator->frame, atom - DW_OP_reg0, &part->address_or_value);
    }
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        read_register(locator->frame, atom - DW_OP_breg0, &base);
    part->address_or_value = base + operations->number;
    return base;
}

static size_t find_expression(const struct locator *locator, Dwarf_Die *entry, unsigned name,
                              Dwarf_Op **operations)
{
    Dwarf_Attribute attribute;
    size_t count;
    return dwarf_attr(entry, name, &attribute) &&
                   dwarf_getlocation_addr(&attribute, locator->instruction, operations, &count, 1) >
                       0
               ? count
               : 0;
}

static void visit_variable(const struct locator *locator, Dwarf_Die *function, Dwarf_Die *variable)
{
    Dwarf_Op *operations;
    const size_t count = find_expression(locator, variable, DW_AT_location, &operations);
    struct variable_part part = {.function = function, .variable = variable};
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && operations[end].atom != DW_OP_piece;)
            end++;
        part.offset += part.bytes;
        part.bytes = end < count ? operations[end].number : 0;
        if (evaluate(locator, &operations[start], end - start, &part))
            locator->visit(locator->context, &part);
    }
}

static void visit_scope(const struct locator *locator, Dwarf_Die *function, Dwarf_Die *scope,
                        unsigned depth)
{
    Dwarf_Die entry;
    for (int end = dwarf_child(scope, &entry); end == 0; end = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            visit_variable(locator, function, &entry);
        else if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
                 depth < DEEPEST_SCOPE && dwarf_haspc(&entry, locator->instruction) > 0)
            visit_scope(locator, tag == DW_TAG_lexical_block ? function : &entry, &entry,
                        depth + 1);
    }
}

bool locations_visit(const struct debug_module *module, const struct frame *frame,
                     variable_visitor *visit, void *context)
{
    struct locator locator = {frame, frame->instruction - module->bias, 0, visit, context};
    struct debug_entry *code =
        debug_entries_up_to(&module->entries[SYMBOL_CODE], locator.instruction);
    if (!code || locator.instruction >= code->end)
        return false;
    Dwarf_Op *operations = NULL;
    struct variable_part base;
    size_t count = find_expression(&locator, &code->die, DW_AT_frame_base, &operations);
    if (evaluate(&locator, operations, count, &base))
        locator.frame_base = base.address_or_value;
    visit_scope(&locator, &code->die, &code->die, 0);
    return count; /* Debug information of lines alone has no base for the frame. */
}
