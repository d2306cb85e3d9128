/* The skip list of mappings. The caller holds the lock.
 *
 * The list is valid after each single store, so a child of fork can go on with it even if another
 * thread of its parent was changing it. */
#pragma once

#include "shared/heap/address_space.h"

/* The first node that ends above the address, or NULL. */
struct mapping_node *mapping_list_from(struct mapping_node *head, uintptr_t address);
/* False if there is no memory. */
bool mapping_list_insert(struct mapping_node *head, const struct mapping *mapping, uint64_t serial);
void mapping_list_remove(struct mapping_node *head, struct mapping_node *node);
