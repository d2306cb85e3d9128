#include "analyzer/util/map.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 16 };

struct map_entry {
    uint64_t first, second, value;
};

/* The key's entry, or the free one where it belongs. The table's address seeds the hash, so that a
 * file cannot be made to collide. */
static struct map_entry *find_entry(const struct map *map, uint64_t first, uint64_t second)
{
    size_t mask = map->capacity - 1;
    for (size_t index = map_hash(first ^ (uintptr_t)map->entries, second);; index++) {
        struct map_entry *entry = &map->entries[index & mask];
        if (!entry->value || (entry->first == first && entry->second == second))
            return entry;
    }
}

static size_t most_keys(size_t capacity)
{
    return capacity / 4 * 3;
}

bool map_reserve(struct map *map, size_t total)
{
    if (total <= most_keys(map->capacity))
        return true;
    if (total > SIZE_MAX / 4)
        return false;
    struct map grown = {.capacity = FIRST_CAPACITY};
    while (most_keys(grown.capacity) < total)
        grown.capacity *= 2;
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        const struct map_entry *entry = &map->entries[i];
        if (entry->value) {
            *find_entry(&grown, entry->first, entry->second) = *entry;
            grown.count++;
        }
    }
    free(map->entries);
    *map = grown;
    return true;
}

uint64_t map_get(const struct map *map, uint64_t first, uint64_t second)
{
    return map->count ? find_entry(map, first, second)->value : 0;
}

uint64_t *map_slot(struct map *map, uint64_t first, uint64_t second)
{
    if (!map_reserve(map, map->count + 1))
        return NULL;
    struct map_entry *entry = find_entry(map, first, second);
    if (!entry->value) {
        *entry = (struct map_entry){.first = first, .second = second};
        map->count++;
    }
    return &entry->value;
}

bool map_put(struct map *map, uint64_t first, uint64_t second, uint64_t value)
{
    uint64_t *slot = map_slot(map, first, second);
    if (slot)
        *slot = value;
    return slot;
}

size_t map_bytes(const struct map *map)
{
    return map->capacity * sizeof *map->entries;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

uint64_t map_hash_bytes(uint64_t seed, const char *bytes, size_t count)
{
    uint64_t hash = seed ^ count, word;
    for (; count >= sizeof word; bytes += sizeof word, count -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = map_hash(hash, word);
    }
    word = 0;
    memcpy(&word, bytes, count);
    return map_hash(hash, word);
}

uint64_t map_hash_string(const char *string)
{
    return string ? map_hash_bytes(0, string, strlen(string)) : 0;
}
