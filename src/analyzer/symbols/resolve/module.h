/* Looks a batch of addresses up in one module: in its DWARF, and then in its symbol tables. Files
 * are closed again before it returns, so a long-running caller keeps none open. */
#pragma once

#include "analyzer/symbols/files/finder.h"
#include "analyzer/symbols/names/lookup.h"

struct module_outcome {
    bool was_found; /* If false, there are no answers, and a later try may succeed. */
    /* Symbols were removed. If not, frames without a name are in stubs such as the PLT, which never
     * had any. */
    bool is_stripped;
    const char *warning; /* A sentence in the store, or NULL. */
};

struct module_outcome module_look_up(struct finder *finder, const struct profile_module *module,
                                     struct lookup lookup, struct names *names);

/* Whether this is libc, the loader or a compiler's own library, in which no site lies. */
bool module_is_system_runtime(const struct profile_module *module);
