/* Names functions of a stripped libc that its public ones reach by a jump. Such a jump leaves no
 * frame, so nothing else would show that a block belongs to the environment or the time zone. */
#pragma once

#include "analyzer/symbols/names/symbol_table.h"

/* `table` holds the exported symbols of `libc`. False if there is no memory. */
bool libc_workers_add(struct symbol_table *table, const struct elf_file *libc);
