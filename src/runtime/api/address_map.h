/* A hash table of blocks, for one thread at a time. It starts zeroed, and a small one needs no
 * memory beyond itself. Any address but UINTPTR_MAX may be a key. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct address_entry {
    /* The address inverted: 0 is then free to mean "empty", and a scan for lost blocks does not
     * take the key for a pointer. */
    uintptr_t key;
    uint64_t bytes;
    uint32_t tag; /* Any value that the caller wants to keep. */
};

enum { ADDRESS_MAP_INLINE_ENTRIES = 8 };

struct address_map {
    size_t count;
    size_t grown_capacity;
    struct address_entry *grown; /* NULL while the inline entries are enough. */
    struct address_entry inline_entries[ADDRESS_MAP_INLINE_ENTRIES];
};

/* Returns 0, -EEXIST or -ENOMEM. */
int address_map_add(struct address_map *map, uintptr_t address, uint64_t bytes, uint32_t tag);
/* NULL if it is not there. */
const struct address_entry *address_map_find(const struct address_map *map, uintptr_t address);
bool address_map_remove(struct address_map *map, uintptr_t address, struct address_entry *removed);

/* Steps through the entries, from a zeroed position. NULL after the last. */
const struct address_entry *address_map_next(const struct address_map *map, size_t *position);

/* Keeps the memory if it was well used, for an arena that fills up again. */
void address_map_clear(struct address_map *map);
void address_map_free(struct address_map *map);
