#include "analyzer/patch/inlining.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A distance counts from the end of its instruction, where a constant may follow it. */
    LONGEST_CONSTANT_BYTES = 4,
    /* Of a static that holds a whole arena, only the ends are looked at. */
    SEARCHED_STATIC_BYTES = 4096,
    CHANGES = 1 << TARGET_WRITES | 1 << TARGET_UPDATES,
    READS = 1 << TARGET_READS | 1 << TARGET_UPDATES,
};

/* Appends the addresses that the function uses. `uses` has the bit 1 << use for those that count.
 */
static void list_targets(struct code *code, uint64_t function, unsigned uses, address_list *targets)
{
    for (struct sweep sweep = sweep_from(code, function); sweep_next(&sweep);) {
        if (uses >> sweep.at.use & 1 &&
            (sweep.at.use == TARGET_GOES || code_is_variable(code, sweep.at.target)))
            code_append(code, targets, sweep.at.target);
    }
    address_list_sort(targets);
}

/* How many addresses of the sorted list the function uses. */
static size_t count_used(struct code *code, uint64_t function, unsigned uses,
                         const address_list *targets)
{
    address_list used = {0};
    list_targets(code, function, uses, &used);
    size_t count = 0;
    for (size_t i = 0; i < used.count; i++)
        count += address_list_has(targets, used.items[i], used.items[i]);
    free(used.items);
    return count;
}

/* The functions outside `reach` that use an address of the sorted list. The caller frees the items.
 */
static address_list find_users(struct code *code, const address_list *targets, unsigned uses,
                               const struct reach *reach)
{
    address_list users = {0};
    code_find_referrers(code, targets, LONGEST_CONSTANT_BYTES, &users);
    size_t kept = 0;
    for (size_t i = 0; i < users.count; i++) {
        uint64_t function = users.items[i];
        if (!address_list_has(&reach->functions, function, function) &&
            count_used(code, function, uses, targets))
            users.items[kept++] = function;
    }
    users.count = kept;
    return users;
}

static void find_callers(struct code *code, struct symbol_table *functions,
                         const struct reach *reach, const char *const *names, address_list *callers)
{
    address_list slow_paths = {0};
    for (size_t i = 0; i < functions->symbols.count; i++) {
        const struct symbol *symbol = &functions->symbols.items[i];
        for (const char *const *name = names; *name; name++) {
            if (strstr(symbol->name, *name))
                code_append(code, &slow_paths, symbol->start);
        }
    }
    address_list_sort(&slow_paths);
    address_list users = find_users(code, &slow_paths, 1 << TARGET_GOES, reach);
    for (size_t i = 0; i < users.count; i++) {
        const char *name = symbol_table_find(functions, users.items[i]);
        if (name && !strstr(name, "mi_") && !strstr(name, "je_"))
            code_append(code, callers, users.items[i]);
    }
    free(slow_paths.items);
    free(users.items);
}

void inlining_find_fast_paths(struct code *code, struct symbol_table *functions,
                              const struct reach *reach, address_list *allocating,
                              address_list *freeing)
{
    static const char *const allocations[] = {"je_malloc_default", "je_calloc_internal",
                                              "do_rallocx", "_mi_malloc_generic", NULL};
    static const char *const frees[] = {"je_free_default", "je_sdallocx_default", NULL};
    find_callers(code, functions, reach, allocations, allocating);
    find_callers(code, functions, reach, frees, freeing);
}

bool inlining_repeats_updates(struct code *code, const address_list *entries,
                              const struct reach *reach)
{
    bool is_found = false;
    for (size_t i = 0; i < entries->count && !is_found; i++) {
        address_list changed = {0};
        list_targets(code, entries->items[i], CHANGES, &changed);
        address_list users = find_users(code, &changed, READS, reach);
        for (size_t j = 0; j < users.count && !is_found; j++)
            is_found = count_used(code, users.items[j], CHANGES, &changed) == changed.count;
        free(changed.items);
        free(users.items);
    }
    return is_found;
}

bool inlining_shares_statics(struct code *code, struct symbol_table *variables,
                             const address_list *entries, const struct reach *reach)
{
    const unsigned uses = CHANGES | 1 << TARGET_TAKES_ADDRESS;
    address_list used = {0}, statics = {0};
    for (size_t i = 0; i < entries->count; i++)
        list_targets(code, entries->items[i], uses, &used);
    for (size_t i = 0; i < used.count; i++) {
        const struct symbol *whole = symbol_table_at(variables, used.items[i]);
        code_append(code, &statics, used.items[i]);
        for (uint64_t at = 0; whole && at < SEARCHED_STATIC_BYTES && at < whole->end - whole->start;
             at++) {
            code_append(code, &statics, whole->start + at);
            code_append(code, &statics, whole->end - 1 - at);
        }
    }
    address_list_sort(&statics);
    address_list users = find_users(code, &statics, uses, reach);
    free(used.items);
    free(statics.items);
    free(users.items);
    return users.count > 0;
}
