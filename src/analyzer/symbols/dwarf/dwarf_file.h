/* Opens the DWARF of an ELF file with libdw. A zeroed struct is a closed file. */
#pragma once

#include "analyzer/symbols/files/elf_file.h"
#include "analyzer/util/array.h"

#include <elfutils/libdw.h>

struct dwarf_file {
    Dwarf *dwarf;
    ARRAY(void *) unpacked_sections;
};

/* Call this once for each ELF file, which must stay open. On failure, dwarf_errmsg() says why. */
bool dwarf_file_open(struct dwarf_file *file, const struct elf_file *elf);
void dwarf_file_close(struct dwarf_file *file);
