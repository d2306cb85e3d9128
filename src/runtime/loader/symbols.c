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

/* The start of a process asks every module for hundreds of names, so it lists their tables
 * first. */
static struct {
    size_t count; /* 0: the loader has to be asked. */
    struct visited modules[512];
} listed;

static int list_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    size_t *count = context;
    if (*count == sizeof listed.modules / sizeof *listed.modules) {
        *count = 0;
        return 1;
    }
    listed.modules[(*count)++] = describe(info);
    return 0;
}

void symbols_hold_modules(void)
{
    size_t count = 0;
    loader_visit(list_module, &count);
    listed.count = count;
}

void symbols_release_modules(void)
{
    listed.count = 0;
}

struct query {
    const char *name;
    uint32_t hash;
    /* Our own module is skipped, and a later one is preferred to an earlier one. */
    bool wants_next;
    bool is_past_own;
    struct symbol found;
};

/* Returns whether the search is over. */
static ALWAYS_INLINE bool ask_module(const struct visited *visited, struct query *query)
{
    const ElfW(Dyn) *module = visited->module;
    if (query->wants_next && module == symbols_own_module()) {
        query->is_past_own = true;
        return false;
    }
    bool is_final = !query->wants_next || query->is_past_own;
    if (!module || !symbols_may_define(&visited->table, query->hash) ||
        (!is_final && query->found.address))
        return false;
    void *address = symbols_address_in(&visited->table, query->name, query->hash);
    if (address)
        query->found = (struct symbol){address, module};
    return address && is_final;
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *query)
{
    (void)size;
    struct visited visited = describe(info);
    return ask_module(&visited, query);
}

static struct symbol find(const char *name, bool wants_next)
{
    struct query query = {.name = name, .hash = symbols_hash(name), .wants_next = wants_next};
    if (!listed.count)
        loader_visit(visit_module, &query);
    for (size_t i = 0; i < listed.count && !ask_module(&listed.modules[i], &query); i++) {
    }
    return query.found;
}

struct symbol symbols_find_first(const char *name)
{
    return find(name, false);
}

struct symbol symbols_find_next(const char *name)
{
    return find(name, true);
}
