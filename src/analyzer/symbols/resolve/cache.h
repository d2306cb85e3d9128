/* Remembers the answers for each binary and address. A zeroed cache is empty. */
#pragma once

#include "analyzer/symbols/resolve/module.h"
#include "analyzer/util/map.h"

struct symbol_cache {
    struct names names;
    struct map answers;  /* By binary and address. */
    struct map outcomes; /* By binary. */
};

/* Call this before each profile. A cache that has grown too large is emptied, which makes all
 * earlier answers invalid. Returns false if there is no memory. */
bool symbol_cache_prepare(struct symbol_cache *cache);

/* Like module_look_up, but only addresses that are not in the cache are looked up. */
struct module_outcome symbol_cache_look_up(struct symbol_cache *cache, struct finder *finder,
                                           const struct profile_module *module,
                                           struct lookup lookup);

void symbol_cache_free(struct symbol_cache *cache);
