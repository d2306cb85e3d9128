#include "runtime/loader/symbols.h"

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

struct query {
    const char *name;
    bool
        wants_next; /* Our own module is skipped, and a later one is preferred to an earlier one. */
    bool is_past_own;
    struct symbol found;
};

static int visit_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct query *query = context;
    const ElfW(Dyn) *module = NULL;
    for (size_t i = 0; !module && i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            module = (const void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    }
    if (query->wants_next && module == symbols_own_module()) {
        query->is_past_own = true;
        return 0;
    }
    bool is_final = !query->wants_next || query->is_past_own;
    void *address = module && (is_final || !query->found.address)
                        ? symbols_address(module, info->dlpi_addr, query->name)
                        : NULL;
    if (address)
        query->found = (struct symbol){address, module};
    return address && is_final;
}

struct symbol symbols_find_first(const char *name)
{
    struct query query = {.name = name};
    loader_visit(visit_module, &query);
    return query.found;
}

struct symbol symbols_find_next(const char *name)
{
    struct query query = {.name = name, .wants_next = true};
    loader_visit(visit_module, &query);
    return query.found;
}
