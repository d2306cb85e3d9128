/* The dwarf folder finds functions, inlined calls and source lines in DWARF, with libdw. It may use
 * symbols/names and symbols/files. This header looks a batch of addresses up in one compilation
 * unit, with one pass over its entries. */
#pragma once

#include "analyzer/symbols/dwarf/function_name.h"

/* Answers the addresses that lie in the unit and have no answer yet. `lines` is .debug_line, or
 * NULL. Returns false if the unit holds some of the addresses but its split part (.dwo) is missing.
 */
bool dwarf_unit_look_up(Dwarf_Die *unit, const Elf_Data *lines, const char *file_path,
                        struct function_namer *namer, struct lookup lookup);
