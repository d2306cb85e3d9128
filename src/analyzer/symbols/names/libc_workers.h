/* Names the internal functions of a stripped libc that setenv and localtime reach by a tail call. A
 * tail call leaves no frame, so nothing else shows that libc keeps such a block for good.
 *
 * A rule about nameless frames cannot do this job. fopen, opendir and scandir leave just such a
 * frame too, and their blocks are real leaks. */
#pragma once

#include "analyzer/symbols/names/symbol_table.h"

/* `table` holds the exported symbols of `libc`. False if there is no memory. */
bool libc_workers_add(struct symbol_table *table, const struct elf_file *libc);
