#include "runtime/interpose/preload/patching.h"

#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/patch_paths.h"
#include "runtime/interpose/preload/plans.h"
#include "runtime/tracker/modules.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static bool is_started;

/* The pages stay executable meanwhile, because they may hold other code that is running. */
static bool write_jumps(const struct patched_module *module)
{
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < module->count; i++) {
        uintptr_t address = module->sites[i].jump.address;
        start = address < start ? sys_page_of(address) : start;
        end = address + PATCH_JUMP_BYTES > end ? address + PATCH_JUMP_BYTES : end;
    }
    if (SYS_CALL(mprotect, start, end - start, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
        return false;
    uint64_t signal_mask = sys_block_signals();
    for (const struct patch_site *site = module->sites; site < module->sites + module->count;
         site++)
        memcpy((void *)site->jump.address, site->jump.after, PATCH_JUMP_BYTES);
    sys_restore_signals(signal_mask);
    SYS_CALL(mprotect, start, end - start, PROT_READ | PROT_EXEC);
    return true;
}

/* The allocator behind the hooks needs no patches, and the rest have no allocator. */
static bool is_exempt(const struct loaded_object *object)
{
    const struct link_map *map = object->link_map;
    return map->l_ld == next.allocator || map->l_ld == symbols_own_module() ||
           map == loader_get()->glibc || object->start == getauxval(AT_BASE) ||
           object->start == getauxval(AT_SYSINFO_EHDR);
}

static uint32_t patch_module(const struct loaded_object *object, uintptr_t address)
{
    if (is_exempt(object))
        return 0;
    const struct patch_plan *plan = plans_find(object);
    if (!plan || plan->outcome == FORMAT_PATCH_NONE)
        return 0;
    const struct patched_module *module;
    enum format_patch_outcome outcome = sites_build(object, plan, patch_paths_wrappers(), &module);
    if (module && !write_jumps(module)) {
        outcome = FORMAT_PATCH_NOT_PERMITTED;
        module = NULL;
    }
    modules_mark((const void *)address, format_patch_flags(outcome));
    return module ? plan->flags : 0;
}

uint32_t patching_start(void)
{
    /* Code can be changed only while no other thread may be running it. */
    is_started = !loader_get()->is_static && is_single_threaded() && plans_open();
    uint32_t flags = 0;
    struct loaded_object object;
    for (const struct link_map *map = loader_get()->program; is_started && map; map = map->l_next) {
        if (loader_find((uintptr_t)map->l_ld, &object))
            flags |= patch_module(&object, (uintptr_t)map->l_ld);
    }
    return flags;
}

uint32_t patching_add_library(uintptr_t address)
{
    struct loaded_object object;
    if (!is_started || !loader_find(address, &object) || !loader_may_unload(object.link_map))
        return 0;
    return patch_module(&object, address);
}
