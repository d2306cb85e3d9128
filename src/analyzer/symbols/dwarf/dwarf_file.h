/* The DWARF of an ELF file, made ready for libdw. A zeroed one is closed. */
#pragma once

#include "analyzer/symbols/files/elf_file.h"
#include "analyzer/util/array.h"

#include <elfutils/libdw.h>

struct dwarf_file {
    Dwarf *dwarf;
    ARRAY(void *) unpacked_sections;
};

/* Works once for each ELF file, which has to stay open. On failure, dwarf_errmsg() says why. */
bool dwarf_file_open(struct dwarf_file *file, const struct elf_file *elf);
void dwarf_file_close(struct dwarf_file *file);
