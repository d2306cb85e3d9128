/* Finds the variables of a stack frame, and where each is at the frame's instruction. */
#pragma once

#include "analyzer/holders/capture/threads.h"
#include "analyzer/holders/names/debug_info.h"

/* An optimizing compiler may split a variable over registers and the stack. */
struct variable_part {
    Dwarf_Die *function; /* It may have been inlined. */
    Dwarf_Die *variable;
    uint64_t offset, bytes; /* Within the variable. 0 bytes: all of it. */
    bool is_in_memory;
    uint64_t address_or_value;
};

typedef void variable_visitor(void *context, const struct variable_part *part);

/* False if the module has no debug information about the frame's function. */
bool locations_visit(const struct debug_module *module, const struct frame *frame,
                     variable_visitor *visit, void *context);
