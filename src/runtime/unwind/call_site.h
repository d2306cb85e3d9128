/* The cache of unwind rules: one record for each return address, shared by all threads and found
 * without a lock or a write. It outlives a fork. */
#pragma once

#include "runtime/os/atomic.h"
#include "runtime/unwind/module.h"
#include "runtime/unwind/rule.h"

/* Never changed or freed. */
struct call_site {
    uintptr_t return_address;
    struct rule rule;
    uint32_t number; /* From 1. */
    bool is_simple;  /* RULE_FROM_SP, keeping track of fp, in a module that stays. */
    bool may_unload; /* A copy of the module's. */
    const struct call_site *next;
    const struct module *module;
};

enum { CALL_SITE_BUCKET_BITS = 15 };
extern __attribute__((visibility("hidden")))
const struct call_site *call_site_buckets[1 << CALL_SITE_BUCKET_BITS];

static ALWAYS_INLINE const struct call_site **call_site_bucket(uintptr_t return_address)
{
    return &call_site_buckets[return_address % (1 << CALL_SITE_BUCKET_BITS)];
}

/* The newest record for the address, or NULL. If it may_unload, it may be out of date. */
static ALWAYS_INLINE const struct call_site *call_site_cached(uintptr_t return_address)
{
    const struct call_site *site = LOAD_ACQUIRE(*call_site_bucket(return_address));
    while (LIKELY(site) && UNLIKELY(site->return_address != return_address))
        site = site->next;
    return site;
}

/* The record for the code that is at the address now. NULL if there is no memory. */
const struct call_site *call_site_at(uintptr_t return_address);

const struct memory *call_site_memory(void);
