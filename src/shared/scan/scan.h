/* This folder has what the two scans for pointers share: the runtime's at exit, and the analyzer's
 * of a running process. Both are conservative, so any aligned word that holds an address within a
 * block counts as a pointer to that block. Nothing here allocates or reads memory by itself. The
 * folder may use shared/heap. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct scan_range {
    uintptr_t start, end;
};

static inline bool scan_range_holds(struct scan_range range, uintptr_t address)
{
    return address >= range.start && address < range.end;
}

typedef void scan_range_visitor(void *context, struct scan_range range);
