#include "runtime/api/address_map.h"

#include "runtime/api/scratch.h"

#include <errno.h>
#include <string.h>

enum { FIRST_GROWN_CAPACITY = 128 };

struct slots {
    struct address_entry *entries;
    size_t mask;
};

static struct slots slots_of(const struct address_map *map)
{
    if (map->grown)
        return (struct slots){map->grown, map->grown_capacity - 1};
    return (struct slots){(struct address_entry *)map->inline_entries,
                          ADDRESS_MAP_INLINE_ENTRIES - 1};
}

static size_t home_of(struct slots slots, uintptr_t key)
{
    uint64_t hash = (key ^ key >> 29) * 0x9e3779b97f4a7c15;
    return (hash >> 32) & slots.mask;
}

/* The slot that holds the key, or the empty one where it belongs. */
static size_t probe(struct slots slots, uintptr_t key)
{
    size_t index = home_of(slots, key);
    while (slots.entries[index].key && slots.entries[index].key != key)
        index = (index + 1) & slots.mask;
    return index;
}

static bool grow(struct address_map *map)
{
    size_t capacity = map->grown ? 2 * map->grown_capacity : FIRST_GROWN_CAPACITY;
    struct slots larger = {scratch_allocate(capacity * sizeof(struct address_entry)), capacity - 1};
    if (!larger.entries)
        return false;
    size_t position = 0;
    for (const struct address_entry *entry; (entry = address_map_next(map, &position));)
        larger.entries[probe(larger, entry->key)] = *entry;
    scratch_free(map->grown);
    map->grown = larger.entries;
    map->grown_capacity = capacity;
    return true;
}

int address_map_add(struct address_map *map, uintptr_t address, uint64_t bytes, uint32_t tag)
{
    if (4 * map->count >= 3 * (slots_of(map).mask + 1) && !grow(map))
        return -ENOMEM;
    struct slots slots = slots_of(map);
    struct address_entry *entry = &slots.entries[probe(slots, ~address)];
    if (entry->key)
        return -EEXIST;
    *entry = (struct address_entry){~address, bytes, tag};
    map->count++;
    return 0;
}

const struct address_entry *address_map_find(const struct address_map *map, uintptr_t address)
{
    struct slots slots = slots_of(map);
    const struct address_entry *entry = &slots.entries[probe(slots, ~address)];
    return entry->key ? entry : NULL;
}

bool address_map_remove(struct address_map *map, uintptr_t address, struct address_entry *removed)
{
    struct slots slots = slots_of(map);
    size_t hole = probe(slots, ~address);
    *removed = slots.entries[hole];
    if (!removed->key)
        return false;
    /* Each later entry of the run moves up, unless that would put it before its home. */
    for (size_t next = (hole + 1) & slots.mask; slots.entries[next].key;
         next = (next + 1) & slots.mask) {
        size_t from_home = (next - home_of(slots, slots.entries[next].key)) & slots.mask;
        if (from_home >= ((next - hole) & slots.mask)) {
            slots.entries[hole] = slots.entries[next];
            hole = next;
        }
    }
    slots.entries[hole].key = 0;
    map->count--;
    return true;
}

const struct address_entry *address_map_next(const struct address_map *map, size_t *position)
{
    for (struct slots slots = slots_of(map); *position <= slots.mask;) {
        const struct address_entry *entry = &slots.entries[(*position)++];
        if (entry->key)
            return entry;
    }
    return NULL;
}

void address_map_clear(struct address_map *map)
{
    if (map->grown_capacity > FIRST_GROWN_CAPACITY && map->count < map->grown_capacity / 16)
        address_map_free(map);
    struct slots slots = slots_of(map);
    memset(slots.entries, 0, (slots.mask + 1) * sizeof *slots.entries);
    map->count = 0;
}

void address_map_free(struct address_map *map)
{
    scratch_free(map->grown);
    *map = (struct address_map){0};
}
