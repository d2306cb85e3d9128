/* Opens the DWARF of an ELF file with libdw. A zeroed struct is a closed file. */
#pragma once

#include "analyzer/symbols/files/finder.h"
#include "analyzer/util/array.h"

#include <elfutils/libdw.h>

struct dwarf_file {
    Dwarf *dwarf;
    ARRAY(void *) unpacked_sections;
    struct dwarf_file *shared; /* What dwz has moved out of several files, or NULL. */
    struct elf_file shared_elf;
};

enum dwarf_use { DWARF_FOR_LINES, DWARF_FOR_VARIABLES };

/* Call this once for each ELF file, which must stay open. On failure, dwarf_errmsg() says why. */
bool dwarf_file_open(struct dwarf_file *file, const struct elf_file *elf, enum dwarf_use use);
/* Opens the shared file too, if there is one. Returns NULL, or its name if it was not found. */
const char *dwarf_file_add_shared(struct dwarf_file *file, const struct elf_file *elf,
                                  struct finder *finder);
void dwarf_file_close(struct dwarf_file *file);
