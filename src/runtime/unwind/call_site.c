#include "runtime/unwind/call_site.h"

#include "runtime/loader/generation.h"
#include "runtime/loader/objects.h"
#include "runtime/loader/symbols.h"
#include "runtime/unwind/arch.h"
#include "runtime/unwind/epilogue.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>

const struct call_site *call_site_buckets[CALL_SITE_BUCKETS];
uintptr_t call_site_bucket_mask = CALL_SITE_FIRST_BUCKETS - 1;

/* Libraries that come and go reuse addresses. Only the first few records of an address go into its
 * bucket, so that the search stays short. Later ones go into a bucket that also depends on their
 * module, and the latest of those are remembered here. */
enum { MOST_RECORDS_OF_ADDRESS = 4, LATEST_COUNT = 4093 };
static const struct call_site *latest[LATEST_COUNT];

static struct memory memory;
static struct arena arena = {.memory = &memory, .alignment = CACHE_LINE_BYTES};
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

/* Python's greenlets take turns on one stack. Beyond the function that starts one lies whatever
 * another has left there, which would give new frames without end. */
static bool is_greenlet_entry(const struct module *module, const struct eh_frame *eh_frame,
                              uintptr_t address)
{
    struct eh_function function;
    return module->may_unload && strstr(module->name, "/_greenlet.") &&
           eh_frame_find(eh_frame, address, &function) &&
           (void *)function.start ==
               symbols_find_in((void *)address, "_ZN8greenlet12UserGreenlet13g_initialstubEPv");
}

static void confirm(const struct call_site *site, uint64_t generation)
{
    STORE(((struct call_site *)site)->valid_until, generation);
}

static enum call_site_step step_for(const struct rule *rule)
{
    if (!rule_is_simple(rule) || (!ARCH_RECORD_ENDS_FRAME && rule->is_guessed))
        return STEP_CAREFULLY;
    return rule->kind == RULE_FROM_FP ? STEP_FROM_FP : STEP_FROM_SP;
}

/* A compiler takes the stack pointer back from the frame pointer in every epilogue of a function
 * whose frame can vary. The code is probed, and a refused probe would count as a loss. */
static bool has_fixed_frame(struct rule_epilogue epilogue)
{
    return epilogue.end && sandbox_permits(SYS_rt_sigprocmask, NULL) &&
           arch_epilogue_only_pops(epilogue.function, epilogue.end);
}

static struct call_site *describe(uintptr_t return_address, const struct module *module)
{
    struct call_site *site = arena_allocate(&arena, sizeof *site);
    if (!site)
        return NULL;
    struct eh_frame eh_frame = {module->eh_frame_header, module->start, module->end};
    struct rule_epilogue epilogue = {0};
    *site = (struct call_site){
        .return_address = return_address,
        .rule = rule_for(&eh_frame, return_address - 1, &epilogue),
        .module = module,
    };
    if (has_fixed_frame(epilogue))
        site->rule.may_vary = false;
    if (arch_is_signal_return(return_address))
        site->rule.kind = RULE_SIGNAL;
    if (site->rule.kind == RULE_UNKNOWN ? is_loader_entry(module, return_address)
                                        : is_greenlet_entry(module, &eh_frame, return_address - 1))
        site->rule.kind = RULE_OUTERMOST;
    if (site->rule.kind == RULE_UNKNOWN && loader_get()->has_musl)
        site->rule = epilogue_rule(return_address, module->start, module->end);
    if (site->rule.kind == RULE_UNKNOWN)
        site->rule = rule_guess(&eh_frame, return_address);
    site->step = step_for(&site->rule);
    FETCH_ADD(site_count, 1);
    if (!module->may_unload)
        confirm(site, UINT64_MAX);
    return site;
}

/* Code in no file has a guessed rule, which does no harm when it is outdated. */
static void confirm_if_watched(const struct call_site *site, uint64_t generation)
{
    if (LOAD(loader_generation.is_watched) || !site->module->number)
        confirm(site, generation);
}

static bool is_current(const struct call_site *site, uint64_t generation,
                       const struct module *confirmed)
{
    if (call_site_lasts(site, generation))
        return true;
    const struct module *module = site->module;
    if ((module != confirmed || !module->number) && !module_is_at(module, site->return_address - 1))
        return false;
    confirm_if_watched(site, generation);
    return true;
}

void call_site_prove(const struct call_site *site, uintptr_t frame_bytes)
{
    if (frame_bytes > LOAD(site->proven_frame_bytes) && frame_bytes <= UINT32_MAX)
        STORE(((struct call_site *)site)->proven_frame_bytes, (uint32_t)frame_bytes);
}

/* Returns NULL if there is no memory. */
static const struct call_site *find_or_add(const struct call_site **bucket,
                                           uintptr_t return_address, const struct module *module)
{
    const struct call_site *first = LOAD_ACQUIRE(*bucket);
    struct call_site *added = NULL;
    do {
        for (const struct call_site *site = first; site; site = site->next) {
            if (site->return_address == return_address && site->module == module)
                return site;
        }
        added = added ? added : describe(return_address, module);
        if (!added)
            return NULL;
        added->next = first;
    } while (!REPLACE(*bucket, first, added));
    return added;
}

/* Each further bucket starts with the list that has held its addresses so far. Threads may do this
 * at the same time: a list that has grown meanwhile still holds all those records. */
static void use_all_buckets(void)
{
    for (size_t i = CALL_SITE_FIRST_BUCKETS; i < CALL_SITE_BUCKETS; i++) {
        const struct call_site *list = LOAD_ACQUIRE(call_site_buckets[i % CALL_SITE_FIRST_BUCKETS]);
        if (list)
            shared_replace((uint64_t *)&call_site_buckets[i], 0, (uintptr_t)list);
    }
    PUBLISH(call_site_bucket_mask, CALL_SITE_BUCKETS - 1);
}

const struct call_site *call_site_at(uintptr_t return_address, uint64_t generation,
                                     const struct module *confirmed)
{
    if (UNLIKELY(LOAD_ACQUIRE(call_site_bucket_mask) < CALL_SITE_FIRST_BUCKETS) &&
        (LOAD(site_count) >= CALL_SITE_FIRST_BUCKETS || !is_single_threaded()))
        use_all_buckets();
    const struct call_site **remembered = &latest[return_address % LATEST_COUNT];
    const struct call_site **bucket = call_site_bucket(return_address);
    const struct call_site *site;
    int outdated = 0;
    for (site = LOAD_ACQUIRE(*bucket); site; site = site->next) {
        if (site->return_address != return_address)
            continue;
        if (is_current(site, generation, confirmed))
            return site;
        const struct call_site *later = outdated++ ? NULL : LOAD_ACQUIRE(*remembered);
        if (later && later->return_address == return_address &&
            is_current(later, generation, confirmed))
            return later;
    }
    const struct module *module = module_at(&arena, return_address - 1, confirmed);
    if (!module)
        return NULL;
    if (outdated < MOST_RECORDS_OF_ADDRESS) {
        site = find_or_add(bucket, return_address, module);
    } else {
        site =
            find_or_add(call_site_bucket(return_address + module->number), return_address, module);
        PUBLISH(*remembered, site);
    }
    if (site && !call_site_lasts(site, generation))
        confirm_if_watched(site, generation);
    return site;
}
