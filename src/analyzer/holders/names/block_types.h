/* Gives blocks their types, from their vtables and from the typed pointers that lead to them. */
#pragma once

#include "analyzer/holders/names/naming.h"

/* This comes first, because a vtable is better evidence than a pointer. */
void block_types_from_vtables(struct naming *naming);

/* Takes note of a pointer to this offset in a block, and returns how strong its edge is. */
enum edge_strength block_types_note_pointer(struct naming *naming, const struct type_slot *slot,
                                            uint32_t block, uint64_t offset);

/* Follows the pointers in typed blocks, which types more, and labels the edges of all blocks. */
void block_types_label_edges(struct naming *naming);
