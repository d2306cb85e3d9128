/* A hash map from a pair of words to a word that is not 0. A zeroed map is empty.
 *
 * Keys are IDs, addresses and interned strings; values are indices or pointers. There is no way to
 * iterate: keep the things in an array and their indices here, so that output has a fixed order. */
#pragma once

#include "analyzer/util/array.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

/* 0 if the key is absent. */
uint64_t map_get(const struct map *map, uint64_t first, uint64_t second);

/* Where the key's value is kept, until the map's next change. A new key's value is 0, and the key
 * stays absent unless the caller stores another. NULL if there is no memory. */
uint64_t *map_slot(struct map *map, uint64_t first, uint64_t second);

/* False if there is no memory. */
bool map_put(struct map *map, uint64_t first, uint64_t second, uint64_t value);

/* The index of the key's item in an array whose element 0 is taken. For a new key, the last
 * argument is appended as its item. Gives 0 if there is no memory. */
#define MAP_INDEX(map, first, second, array, ...)                                                  \
    ({                                                                                             \
        uint64_t *map_index = map_slot(map, first, second);                                        \
        if (map_index && !*map_index && ARRAY_APPEND(array, __VA_ARGS__))                          \
            *map_index = (array)->count - 1;                                                       \
        map_index ? (uint32_t)*map_index : 0;                                                      \
    })

/* Makes room for `total` keys at once. False if there is no memory. */
bool map_reserve(struct map *map, size_t total);

/* The memory that the map holds. */
size_t map_bytes(const struct map *map);

/* Leaves an empty map. */
void map_free(struct map *map);

uint64_t map_hash_bytes(uint64_t seed, const char *bytes, size_t count);
/* The same in every process. NULL gives 0. */
uint64_t map_hash_string(const char *string);

/* Mixes two words into one. */
static inline uint64_t map_hash(uint64_t first, uint64_t second)
{
    unsigned __int128 product = (unsigned __int128)first * 0x9e3779b97f4a7c15U;
    uint64_t mixed = (uint64_t)product ^ (uint64_t)(product >> 64) ^ second;
    product = (unsigned __int128)mixed * 0xd6e8feb86659fd93U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
