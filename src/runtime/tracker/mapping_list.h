/* The skip list of anonymous mappings, which shared/heap/address_space.h describes. It belongs to
 * the process, not to a tracker: it exists before the start, and a child of fork inherits it.
 *
 * The list is valid after each single store, so a child of fork can go on with it even if another
 * thread of its parent was changing it. */
#pragma once

#include "runtime/tracker/state.h"
#include "shared/heap/address_space.h"

extern struct address_space address_space;

/* The hooks call this before the start. Without them, --mmap has nothing to record. */
void mappings_note_hooks(void);
/* Makes the list known to readers of a tracker that is starting. */
void mappings_start(struct tracker *tracker);
/* Whether the program's own calls are to be reported. */
bool mappings_are_wanted(void);

/* The remaining functions need this_process->mappings_lock. */

/* Returns the first node that ends above the address, or NULL. */
struct mapping_node *mapping_list_from(uintptr_t address);
/* Returns false if there is no memory. */
bool mapping_list_insert(const struct mapping *mapping, uint64_t serial);
void mapping_list_remove(struct mapping_node *node);
