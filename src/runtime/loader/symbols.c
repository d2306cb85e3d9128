#include "runtime/loader/symbols.h"

/* A static program has no dynamic section. */
#pragma weak _DYNAMIC

const ElfW(Dyn) *symbols_own_module(void)
{
    return _DYNAMIC;
}

void *symbols_find_in(const ElfW(Dyn) *module, const char *name)
{
    struct loaded_object object;
    if (!module || !loader_find((uintptr_t)module, &object))
        return NULL;
    return symbols_address(module, object.link_map->l_addr, name);
}

struct query {
    const char *name;
    bool is_searching;
    struct symbol found;
};

static int visit_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct query *query = context;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *module = (const void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
        void *address =
            query->is_searching ? symbols_address(module, info->dlpi_addr, query->name) : NULL;
        if (address)
            query->found = (struct symbol){address, module};
        query->is_searching |= module == symbols_own_module();
    }
    return query->found.address != NULL;
}

struct symbol symbols_find_first(const char *name)
{
    struct query query = {.name = name, .is_searching = true};
    loader_visit(visit_module, &query);
    return query.found;
}

struct symbol symbols_find_next(const char *name)
{
    struct query query = {.name = name};
    loader_visit(visit_module, &query);
    if (query.found.address)
        return query.found;
    /* We were loaded after the module that has it. */
    struct symbol first = symbols_find_first(name);
    return first.module == symbols_own_module() ? (struct symbol){0} : first;
}
