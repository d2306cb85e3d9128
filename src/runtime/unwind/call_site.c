#include "runtime/unwind/call_site.h"

#include "runtime/unwind/arch.h"

#include <link.h>
#include <sys/auxv.h>

const struct call_site *call_site_buckets[1 << CALL_SITE_BUCKET_BITS];

static struct memory memory;
static struct arena arena = {.memory = &memory, .alignment = 16};
static uint32_t site_count;

const struct memory *call_site_memory(void)
{
    return &memory;
}

/* The loader's first instructions, from which constructors run, have no unwind data. */
static bool is_loader_entry(const struct module *module, uintptr_t address)
{
    enum { ENTRY_CODE_BYTES = 256 };
    uintptr_t loader = getauxval(AT_BASE);
    return loader && module->load_bias == loader &&
           address - (loader + ((const ElfW(Ehdr) *)loader)->e_entry) < ENTRY_CODE_BYTES;
}

static struct call_site *describe(uintptr_t return_address)
{
    const struct module *module = module_at(&arena, return_address - 1);
    struct call_site *site = module ? arena_allocate(&arena, sizeof *site) : NULL;
    if (!site)
        return NULL;
    *site = (struct call_site){
        .return_address = return_address,
        .rule = rule_for(&module->eh_frame, return_address - 1),
        .number = FETCH_ADD(site_count, 1) + 1,
        .may_unload = module->may_unload,
        .module = module,
    };
    if (arch_is_signal_return(return_address))
        site->rule.kind = RULE_SIGNAL;
    if (site->rule.kind == RULE_UNKNOWN && is_loader_entry(module, return_address))
        site->rule.kind = RULE_OUTERMOST;
    site->is_simple = site->rule.kind == RULE_FROM_SP && !site->rule.loses_fp && !site->may_unload;
    return site;
}

static bool is_current(const struct call_site *site, uintptr_t return_address)
{
    return site->return_address == return_address &&
           (!site->may_unload || module_is_at(site->module, return_address - 1));
}

const struct call_site *call_site_at(uintptr_t return_address)
{
    const struct call_site **bucket = call_site_bucket(return_address);
    const struct call_site *first = LOAD_ACQUIRE(*bucket);
    struct call_site *added = NULL;
    do {
        for (const struct call_site *site = first; site; site = site->next) {
            if (is_current(site, return_address))
                return site;
        }
        added = added ? added : describe(return_address);
        if (!added)
            return NULL;
        added->next = first;
    } while (!REPLACE(*bucket, first, added));
    return added;
}
