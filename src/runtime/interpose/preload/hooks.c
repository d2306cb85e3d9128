#include "runtime/interpose/common/hooks.h"

#include "runtime/api/copies.h"
#include "runtime/loader/exports.h"
#include "runtime/lost/fresh.h"
#include "runtime/tracker/host.h"

#include <dlfcn.h>
#include <string.h>

struct hooks hooks;

static void follow_path(enum tracker_path path)
{
    /* The fast paths do not mark their calls to the allocator. */
    STORE(hooks.path, path == TRACKER_SAMPLE && hooks.allocator_reenters ? TRACKER_GENERAL : path);
    malloc_hooks_follow(hooks.allocator_reenters ? TRACKER_GENERAL : path);
}

/* These three serve malloc, calloc, realloc and free without going through a hooked name. */
static bool is_self_contained(const ElfW(Dyn) *allocator)
{
    return symbols_find_in(allocator, "gnu_get_libc_version") ||
           symbols_find_in(allocator, "mallctl") || symbols_find_in(allocator, "tc_version");
}

/* A program that links the library gets a file only if it names one. */
static bool is_preloaded(void)
{
    struct dl_find_object object;
    const char *preloads = host_variable("LD_PRELOAD");
    if (!preloads || _dl_find_object(&hooks, &object) != 0)
        return false;
    const char *slash = strrchr(object.dlfo_link_map->l_name, '/');
    return (slash && strstr(preloads, slash + 1)) || strstr(preloads, "libheaptally-malloc.so");
}

static void resolve_allocator(void)
{
#define RESOLVE(result, name, parameters) hooks.next.name = symbols_find_next(#name).address;
    MALLOC_FAMILY(RESOLVE)
#undef RESOLVE
    hooks.allocator = symbols_find_next("malloc").module;
    hooks.allocator_reenters = !is_self_contained(hooks.allocator);
    hooks.memalign_reenters =
        hooks.allocator_reenters || symbols_find_in(hooks.allocator, "tc_memalign");
}

/* No thread can exist yet, because creating one allocates. */
void hooks_start(void)
{
    resolve_allocator();
    new_hooks_resolve();
    allocator_hooks_resolve();
    process_hooks_resolve();
    mapping_hooks_resolve();
    exports_withdraw_unbacked();
    PUBLISH(hooks.is_ready, true);

    /* A sanitizer allocates while it starts, when the functions that it wraps cannot be called.
     * A copy that is not elected only passes on what the elected one's hooks give it. */
    if (symbols_find_in(hooks.allocator, "__sanitizer_get_allocated_size") ||
        !copies_is_elected()) {
        follow_path(TRACKER_OFF);
        return;
    }
    tracker_start(
        &(struct tracker_start){.wants_file = is_preloaded(), .on_path_change = follow_path});
    if (tracker_current() && tracker_current()->options.find_lost)
        hooks.next.malloc = fresh_wrap_malloc(hooks.next.malloc);
    if (symbols_find_first("malloc").module != symbols_own_module())
        malloc_hooks_doubt();
}

/* Without this, AddressSanitizer aborts a program in which another library is preloaded. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

__attribute__((constructor)) static void start_on_loading(void)
{
    hooks_ensure_started();
    tracker_install_handlers();
}

void (*copies_start_hooks)(void) = start_on_loading;

void hooks_count_allocation(void *block, size_t bytes, const struct caller *caller)
{
    if (!fast_try_allocation(block, bytes, caller))
        tracker_allocated(block, bytes, caller, KNOWN_IS_STALE);
}

void hooks_count_free(void *block)
{
    if (block && !fast_try_free(block))
        tracker_freeing(block);
}
