/* Looks a batch of addresses up in one compilation unit, with one pass over its entries. */
#pragma once

#include "analyzer/symbols/dwarf/function_name.h"

/* Answers those addresses that lie in the unit and have no answer yet. `lines` is .debug_line, or
 * NULL. Returns false if the unit has some of them, but its split part (.dwo) is not there. */
bool dwarf_unit_look_up(Dwarf_Die *unit, const Elf_Data *lines, const char *file_path,
                        struct function_namer *namer, struct lookup lookup);
