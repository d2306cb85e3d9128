#include "analyzer/symbols/resolve/cache.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_BYTES = 128 << 20 };

void symbol_cache_free(struct symbol_cache *cache)
{
    string_pool_free(cache->names.strings);
    free(cache->names.locations.items);
    map_free(&cache->answers);
    map_free(&cache->outcomes);
    *cache = (struct symbol_cache){0};
}

static size_t held_bytes(const struct symbol_cache *cache)
{
    return string_pool_bytes(cache->names.strings) + map_bytes(&cache->answers) +
           map_bytes(&cache->outcomes) +
           cache->names.locations.capacity * sizeof(struct profile_location);
}

bool symbol_cache_prepare(struct symbol_cache *cache)
{
    if (cache->names.strings && !cache->names.out_of_memory && held_bytes(cache) <= MOST_BYTES)
        return true;
    symbol_cache_free(cache);
    return (cache->names.strings = string_pool_create());
}

/* The key includes the path, because a stripped copy has the same build ID as its original. */
static uint64_t identify(struct symbol_cache *cache, const struct profile_module *module)
{
    char id[BUILD_ID_TEXT_BYTES];
    build_id_format((struct build_id){module->build_id, module->build_id_bytes}, id);
    const char *identity =
        string_pool_format(cache->names.strings, "%s %" PRIu64 " %" PRIu64 " %s", id,
                           module->file_bytes, module->file_mtime_ns, module->path);
    names_check(&cache->names, identity);
    return (uintptr_t)identity;
}

/* Packs an answer into a value other than 0, which the map cannot hold. */
static uint64_t pack(struct answer answer)
{
    return ((uint64_t)answer.first_location << 32 | answer.location_count) + 1;
}

static struct answer unpack(uint64_t packed)
{
    return packed ? (struct answer){(uint32_t)((packed - 1) >> 32), (uint32_t)(packed - 1)}
                  : (struct answer){0};
}

/* What the map of outcomes holds for each binary. */
enum { KEY_WARNING, KEY_IS_STRIPPED };

static struct module_outcome look_up_new(struct symbol_cache *cache, struct finder *finder,
                                         const struct profile_module *module, uint64_t binary,
                                         struct lookup lookup)
{
    struct names *names = &cache->names;
    lookup.answers = calloc(lookup.count, sizeof *lookup.answers);
    names_check(names, lookup.answers != NULL);
    if (!lookup.answers)
        return (struct module_outcome){0};
    struct module_outcome outcome = module_look_up(finder, module, lookup, names);
    if (outcome.was_found && outcome.warning)
        names_check(names,
                    map_put(&cache->outcomes, binary, KEY_WARNING, (uintptr_t)outcome.warning));
    if (outcome.is_stripped)
        names_check(names, map_put(&cache->outcomes, binary, KEY_IS_STRIPPED, true));
    for (size_t i = 0; outcome.was_found && i < lookup.count; i++)
        names_check(names,
                    map_put(&cache->answers, binary, lookup.addresses[i], pack(lookup.answers[i])));
    free(lookup.answers);
    return outcome;
}

struct module_outcome symbol_cache_look_up(struct symbol_cache *cache, struct finder *finder,
                                           const struct profile_module *module,
                                           struct lookup lookup)
{
    uint64_t binary = identify(cache, module);
    ARRAY(uint64_t) unknown = {0};
    for (size_t i = 0; i < lookup.count; i++)
        if (!map_get(&cache->answers, binary, lookup.addresses[i]))
            names_check(&cache->names, ARRAY_APPEND(&unknown, lookup.addresses[i]));
    struct module_outcome outcome = {.was_found = true};
    if (unknown.count)
        outcome = look_up_new(cache, finder, module, binary,
                              (struct lookup){.addresses = unknown.items, .count = unknown.count});
    free(unknown.items);
    for (size_t i = 0; i < lookup.count; i++)
        lookup.answers[i] = unpack(map_get(&cache->answers, binary, lookup.addresses[i]));
    if (outcome.was_found)
        outcome.warning = (const char *)(uintptr_t)map_get(&cache->outcomes, binary, KEY_WARNING);
    outcome.is_stripped = map_get(&cache->outcomes, binary, KEY_IS_STRIPPED);
    return outcome;
}
