#include "runtime/loader/symbols.h"

#include "runtime/os/atomic.h"

/* A static program has no dynamic section. */
#pragma weak _DYNAMIC

const ElfW(Dyn) *symbols_own_module(void)
{
    return _DYNAMIC;
}

void *symbols_find_in(const void *within, const char *name)
{
    struct loaded_object object;
    if (!within || !loader_find((uintptr_t)within, &object))
        return NULL;
    return symbols_address(object.link_map->l_ld, object.link_map->l_addr, name);
}

struct visited {
    const ElfW(Dyn) *module;
    struct symbol_table table;
};

static struct visited describe(const struct dl_phdr_info *info)
{
    const ElfW(Dyn) *module = NULL;
    for (size_t i = 0; !module && i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            module = (const void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    }
    return (struct visited){module, symbols_table_of(module, info->dlpi_addr)};
}

/* The start of a process asks every module for hundreds of names. Until a module is unloaded, each
 * keeps its position in the loader's list, so its table is read only once. */
static struct visited recall(const struct dl_phdr_info *info, size_t position)
{
    static struct visited known[512];
    static size_t known_count;
    if (info->dlpi_subs || !is_single_threaded() || position >= sizeof known / sizeof *known)
        return describe(info);
    if (position == known_count) {
        known[position] = describe(info);
        PUBLISH(known_count, position + 1);
    }
    return known[position];
}

struct query {
    const char *name;
    uint32_t hash;
    size_t position;
    bool
        wants_next; /* Our own module is skipped, and a later one is preferred to an earlier one. */
    bool is_past_own;
    struct symbol found;
};

static int visit_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct query *query = context;
    struct visited visited = recall(info, query->position++);
    const ElfW(Dyn) *module = visited.module;
    if (query->wants_next && module == symbols_own_module()) {
        query->is_past_own = true;
        return 0;
    }
    bool is_final = !query->wants_next || query->is_past_own;
    void *address = module && (is_final || !query->found.address)
                        ? symbols_address_in(&visited.table, query->name, query->hash)
                        : NULL;
    if (address)
        query->found = (struct symbol){address, module};
    return address && is_final;
}

struct symbol symbols_find_first(const char *name)
{
    struct query query = {.name = name, .hash = symbols_hash(name)};
    loader_visit(visit_module, &query);
    return query.found;
}

struct symbol symbols_find_next(const char *name)
{
    struct query query = {.name = name, .hash = symbols_hash(name), .wants_next = true};
    loader_visit(visit_module, &query);
    return query.found;
}
