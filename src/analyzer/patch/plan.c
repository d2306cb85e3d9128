#include "analyzer/patch/plan.h"

#include "analyzer/patch/entries.h"
#include "analyzer/patch/inlining.h"
#include "analyzer/patch/relocation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALL_FAMILIES = (1 << FAMILY_COUNT) - 1 };

struct planning {
    struct code code;
    struct symbol_table symbols, variables;
    struct entries entries;
    struct module_plan *result;
};

#define EACH_ENTRY(each, entries)                                                                  \
    for (struct entry * (each) = (entries)->list.items;                                            \
         (each) < (entries)->list.items + (entries)->list.count; (each)++)

/* `families` has the bit 1 << family for each one. The caller frees the items. */
static address_list addresses_of(struct planning *planning, unsigned families)
{
    address_list addresses = {0};
    EACH_ENTRY(entry, &planning->entries)
    {
        if (families >> entry->family & 1)
            code_append(&planning->code, &addresses, entry->address);
    }
    address_list_sort(&addresses);
    return addresses;
}

static bool reaches_any(const struct reach *reach, const address_list *functions)
{
    for (size_t i = 0; i < functions->count; i++) {
        if (address_list_has(&reach->functions, functions->items[i], functions->items[i]))
            return true;
    }
    return false;
}

/* rustc inlines its shims freely. If they only call the allocator's methods, those are patched
 * instead. Returns false if an optimizer seems to have changed the order of arguments. */
static bool look_through_rust_shims(struct planning *planning)
{
    bool are_in_order = true;
    EACH_ENTRY(entry, &planning->entries)
    {
        if (entry->family != FAMILY_RUST)
            continue;
        if (entry->shape == ENTRY_MOVE)
            are_in_order &=
                flow_uses_argument(&planning->code, entry->address, strlen(entry->signature) - 1);
        for (int depth = 0; depth < 2; depth++)
            entry->address =
                flow_forwarding_target(&planning->code, entry->address, entry->signature)
                    ?: entry->address;
    }
    return are_in_order;
}

/* Judges a family whose code a compiler has seen together with that of its callers. If it stands on
 * another allocator that is tracked, it is dropped wherever patching it would be less exact. */
static enum format_patch_outcome judge_own_family(struct planning *planning,
                                                  enum allocator_family family)
{
    struct code *code = &planning->code;
    address_list lower = addresses_of(planning, (1U << family) - 1);
    address_list named = addresses_of(planning, 1U << family);
    struct reach reach = flow_reach(code, &named);
    bool are_in_order = family != FAMILY_RUST || look_through_rust_shims(planning);
    address_list own = addresses_of(planning, 1U << family);
    enum format_patch_outcome outcome = FORMAT_PATCH_DONE;
    if (reaches_any(&reach, &lower)) {
        if (family == FAMILY_RUST)
            entries_drop(&planning->entries, family);
    } else if (!are_in_order) {
        outcome = FORMAT_PATCH_ARGUMENTS_UNKNOWN;
    } else if (family == FAMILY_RUST
                   ? inlining_shares_statics(code, &planning->variables, &own, &reach)
                   : inlining_repeats_updates(code, &own, &reach)) {
        outcome = FORMAT_PATCH_PARTLY_INLINED;
    }
    if (outcome != FORMAT_PATCH_DONE && reach.calls_malloc && family == FAMILY_RUST) {
        entries_drop(&planning->entries, family);
        outcome = FORMAT_PATCH_DONE;
    }
    free(lower.items);
    free(named.items);
    free(own.items);
    free(reach.functions.items);
    return outcome;
}

static bool is_planned(const struct patch_plan *plan, uint64_t function)
{
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->patches[i].function == function)
            return true;
    }
    return false;
}

/* A free that does nothing gives no memory back, so no figure is wrong without its patch. It may
 * have no room for one, or the linker may have merged it with other empty functions. */
static bool is_unpatchable_empty_free(const struct planning *planning, const struct entry *entry)
{
    struct sweep sweep = sweep_from(&planning->code, entry->address);
    while (sweep_next(&sweep) && sweep.at.kind == INSTRUCTION_LANDING) {
    }
    if (sweep.at.kind != INSTRUCTION_RETURN)
        return false;
    size_t names = 0;
    for (size_t i = 0; i < planning->symbols.symbols.count; i++)
        names += planning->symbols.symbols.items[i].start == entry->address;
    return names > 1 || sweep.end - sweep.at.address < PATCH_JUMP_BYTES;
}

/* An entry point that only passes its arguments on to another needs no patch of its own. */
static bool is_covered_by_another(const struct planning *planning, const struct entry *entry)
{
    struct entry target = *entry;
    target.address = flow_forwarding_target(&planning->code, entry->address, target.signature);
    EACH_ENTRY(other, &planning->entries)
    {
        if (other->address == target.address && other->address != entry->address &&
            other->shape == entry->shape &&
            entry_signatures_agree(other->signature, target.signature))
            return true;
    }
    return false;
}

/* jemalloc and tcmalloc use their entry points further down only for records of their own. A
 * program's own code may reach malloc through a pointer, which cannot be followed. */
static bool calls_no_allocator(struct planning *planning, const struct entry *entry)
{
    if (entry->family >= FAMILY_MALLOC)
        return false;
    uint64_t start = entry->address;
    bool is_shallow = entry->family == FAMILY_JEMALLOC || entry->family == FAMILY_TCMALLOC;
    struct reach reach = is_shallow ? flow_callees(&planning->code, start)
                                    : flow_reach(&planning->code, &(address_list){&start, 1, 1});
    bool calls_another = reach.calls_malloc;
    EACH_ENTRY(other, &planning->entries)
    {
        calls_another |= other->address != start &&
                         address_list_has(&reach.functions, other->address, other->address);
    }
    free(reach.functions.items);
    return !calls_another;
}

static enum format_patch_outcome refuse(struct planning *planning, uint64_t function)
{
    EACH_ENTRY(entry, &planning->entries)
    {
        if (entry->address == function)
            snprintf(planning->result->culprit, sizeof planning->result->culprit, "%s",
                     entry->name);
    }
    return FORMAT_PATCH_UNSAFE_CODE;
}

static enum format_patch_outcome add_patches(struct planning *planning)
{
    struct patch_plan *plan = &planning->result->plan;
    entries_sort(&planning->entries);
    EACH_ENTRY(entry, &planning->entries)
    {
        if (is_planned(plan, entry->address) || is_unpatchable_empty_free(planning, entry) ||
            is_covered_by_another(planning, entry))
            continue;
        /* LLVM, unlike GCC, keeps to the calling convention. */
        struct patch patch = {
            .function = entry->address,
            .shape = entry->shape,
            .keeps_registers = entry->family != FAMILY_RUST &&
                               !flow_may_change_all_registers(&planning->code, entry->address),
            .calls_no_allocator = (entry->shape == ENTRY_FREE || entry->shape == ENTRY_ALLOCATE) &&
                                  calls_no_allocator(planning, entry),
        };
        memcpy(patch.signature, entry->signature, sizeof patch.signature);
        if (!relocation_prepare(&planning->code, &patch) || plan->count == PATCH_MOST_PATCHES)
            return refuse(planning, entry->address);
        patch.checksum = patch_checksum(
            &patch, code_bytes_at(&planning->code, patch.function, patch.function_bytes));
        plan->patches[plan->count++] = patch;
    }
    const struct patch *conflict = relocation_find_conflict(&planning->code, plan);
    return conflict ? refuse(planning, conflict->function) : FORMAT_PATCH_DONE;
}

/* Returns how many of the functions are not known as wrappers. The others become entry points. */
static size_t adopt_wrappers(struct planning *planning, const address_list *functions)
{
    size_t others = 0;
    for (size_t i = 0; i < functions->count; i++)
        others += !entries_add_wrapper(&planning->entries,
                                       symbol_table_at(&planning->symbols, functions->items[i]));
    return others;
}

/* Judges the well-known allocators, which a compiler sees only with link-time optimization. */
static enum format_patch_outcome judge_known_families(struct planning *planning)
{
    address_list all = addresses_of(planning, ALL_FAMILIES), allocating = {0}, freeing = {0};
    struct reach reach = flow_reach(&planning->code, &all);
    inlining_find_fast_paths(&planning->code, &planning->symbols, &reach, &allocating, &freeing);
    size_t missed_allocations = adopt_wrappers(planning, &allocating);
    size_t missed_frees = adopt_wrappers(planning, &freeing);
    free(all.items);
    free(allocating.items);
    free(freeing.items);
    free(reach.functions.items);
    return missed_allocations ? FORMAT_PATCH_PARTLY_INLINED
           : missed_frees     ? FORMAT_PATCH_FREES_INLINED
                              : FORMAT_PATCH_DONE;
}

static void describe_allocator(struct planning *planning)
{
    struct module_plan *result = planning->result;
    const struct entries *entries = &planning->entries;
    address_list all = addresses_of(planning, ALL_FAMILIES);
    struct reach reach = flow_reach(&planning->code, &all);
    size_t mapper_count = 0;
    for (size_t i = 0; i < reach.functions.count; i++) {
        uint64_t start = reach.functions.items[i];
        struct patch_range range = {start, code_function_end(&planning->code, start)};
        planning->code.lacks_memory |= !ARRAY_APPEND(&result->allocator_code, range);
        if (mapper_count < PATCH_MOST_MAPPERS && flow_calls_mmap(&planning->code, start))
            result->plan.mappers[mapper_count++] = range;
    }
    result->plan.heap_visitor = entries->heap_visitor;
    result->plan.flags =
        (entries_have(entries, FAMILY_MALLOC) ? PATCH_PLAN_REPLACES_MALLOC : 0) |
        (entries_have(entries, FAMILY_MIMALLOC) ? PATCH_PLAN_HAS_PRIVATE_BLOCKS : 0);
    free(all.items);
    free(reach.functions.items);
}

/* An allocator is patched whole or not at all: a missed free would look like a leak. */
static enum format_patch_outcome plan_entries(struct planning *planning)
{
    code_index(&planning->code, &planning->symbols);
    enum format_patch_outcome outcome = FORMAT_PATCH_DONE;
    for (int family = FAMILY_MALLOC; family < FAMILY_COUNT && outcome == FORMAT_PATCH_DONE;
         family++) {
        if (entries_have(&planning->entries, family))
            outcome = judge_own_family(planning, family);
    }
    describe_allocator(planning);
    if (outcome == FORMAT_PATCH_DONE)
        outcome = judge_known_families(planning);
    if (!planning->entries.list.count)
        return FORMAT_PATCH_NONE;
    if (planning->entries.lacks_symbols)
        return FORMAT_PATCH_NO_SYMBOLS;
    if (outcome == FORMAT_PATCH_ARGUMENTS_UNKNOWN)
        return outcome;
    if (add_patches(planning) == FORMAT_PATCH_DONE)
        return outcome;
    planning->result->plan.count = 0;
    return FORMAT_PATCH_UNSAFE_CODE;
}

bool plan_make(const struct elf_file *binary, const struct elf_file *debug,
               struct module_plan *result)
{
    struct planning planning = {.variables.kind = SYMBOL_DATA, .result = result};
    struct code *code = &planning.code;
    struct patch_plan *plan = &result->plan;
    memset(result, 0, sizeof *result);
    memcpy(plan->magic, PATCH_PLAN_MAGIC, sizeof plan->magic);
    if (!code_open(code, binary))
        return true;
    plan->module_key = patch_hash(0, code->segments, code->segment_count * sizeof *code->segments);

    for (size_t i = code->segment_count; i--;) {
        if (code->segments[i].p_type == PT_LOAD && code->segments[i].p_flags & PF_X) {
            result->code_address = code->segments[i].p_vaddr;
            result->code_offset = code->segments[i].p_offset;
        }
    }

    struct elf_file embedded = {0};
    const struct elf_file *named = elf_file_has_symbols(debug) ? debug : binary;
    bool is_stripped = !elf_file_has_symbols(named) && !elf_file_open_embedded(&embedded, binary);
    code->lacks_memory = !symbol_table_add(&planning.symbols, named) ||
                         (embedded.elf && !symbol_table_add(&planning.symbols, &embedded));
    entries_find(code, &planning.symbols, is_stripped, &planning.entries);
    if (entries_have(&planning.entries, FAMILY_RUST))
        code->lacks_memory |= !symbol_table_add(&planning.variables, named);
    if (planning.entries.list.count)
        plan->outcome = plan_entries(&planning);

    free(planning.entries.list.items);
    symbol_table_free(&planning.symbols);
    symbol_table_free(&planning.variables);
    elf_file_close(&embedded);
    code_close(code);
    return !code->lacks_memory;
}
