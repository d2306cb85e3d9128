/* Runs a unit's DWARF line program for a batch of addresses.
 *
 * libdw sorts the rows of all sequences together. A linker leaves the sequences of discarded
 * functions at address 0, so in a position-independent binary their rows get among those of real
 * code, and libdw gives their lines. Here each sequence is judged on its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct line {
    uint32_t file; /* An index into the unit's files. */
    uint32_t number;
    bool is_known;
};

/* Whether a range or sequence of DWARF that starts here describes code that the linker dropped. */
static inline bool is_discarded_address(uint64_t address)
{
    return address <= 1 || address >= UINT64_MAX - 1;
}

/* `program` starts at the unit's header in .debug_line. Fills the line of each of the ascending
 * addresses that the program covers. */
void line_table_find(const uint8_t *program, size_t bytes, const uint64_t *addresses, size_t count,
                     struct line *lines);
