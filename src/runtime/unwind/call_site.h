/* The cache of unwind rules: one record for each return address, shared by all threads and found
 * without a lock or a write. It outlives a fork. */
#pragma once

#include "runtime/loader/module.h"
#include "runtime/os/atomic.h"
#include "runtime/unwind/rule.h"

/* How a walk may step out of a frame. */
enum call_site_step { STEP_FROM_SP, STEP_FROM_FP, STEP_CAREFULLY };

/* Never freed. Only the last three fields change. It fills one cache line. */
struct call_site {
    uintptr_t return_address;
    struct rule rule;
    const struct call_site *next;
    const struct module *module;
    uint8_t step;
    uint32_t proven_frame_bytes; /* See runtime/unwind/bounds.h. */
    /* The last generation of the loader in which the module is known to be at this address. */
    uint64_t valid_until;
    uint64_t note; /* Starts as 0, and belongs to the unwinder's user. */
};
_Static_assert(sizeof(struct call_site) == CACHE_LINE_BYTES, "it must fill one cache line");

/* A short process would pay more for the pages of all the buckets than for all its walks. So only
 * the first few are used, until there are many records or a second thread. */
enum { CALL_SITE_FIRST_BUCKETS = 512, CALL_SITE_BUCKETS = 32 << 10 };
extern __attribute__((visibility("hidden")))
const struct call_site *call_site_buckets[CALL_SITE_BUCKETS];
extern __attribute__((visibility("hidden"))) uintptr_t call_site_bucket_mask;

static ALWAYS_INLINE const struct call_site **call_site_bucket(uintptr_t return_address)
{
    return &call_site_buckets[return_address & LOAD_ACQUIRE(call_site_bucket_mask)];
}

/* The newest record for the address, or NULL. It may be out of date. */
static ALWAYS_INLINE const struct call_site *call_site_cached(uintptr_t return_address)
{
    const struct call_site *site = LOAD_ACQUIRE(*call_site_bucket(return_address));
    while (LIKELY(site) && UNLIKELY(site->return_address != return_address))
        site = site->next;
    return site;
}

/* The record for the code that is at the address now. NULL if there is no memory. `confirmed` is
 * NULL, or a module that is known to be loaded. */
const struct call_site *call_site_at(uintptr_t return_address, uint64_t generation,
                                     const struct module *confirmed);

/* Whether the record needs no further check while the loader is in this generation. */
static inline bool call_site_lasts(const struct call_site *site, uint64_t generation)
{
    return LOAD(site->valid_until) >= generation;
}

/* The site's rule has led across a frame of this size to a real return address. */
void call_site_prove(const struct call_site *site, uintptr_t frame_bytes);

const struct memory *call_site_memory(void);
