#include "runtime/interpose/common/python_hooks.h"

#include "runtime/interpose/common/in_allocator.h"
#include "runtime/interpose/common/python_reuse.h"
#include "runtime/python/interpreter.h"
#include "runtime/python/readers.h"

#include <string.h>

enum {
    RAW_DOMAIN = 0,        /* This is malloc. */
    FIRST_DOMAIN = 1,      /* PYMEM_DOMAIN_MEM */
    DEBUG_HOOK_BYTES = 32, /* The most that these add to a request. */
    /* Smaller requests for an arena are for a stack of frames, which is the program's memory. */
    LEAST_ARENA_BYTES = 256 << 10,
};

/* PyObjectArenaAllocator */
struct arena_allocator {
    void *context;
    void *(*allocate)(void *context, size_t bytes);
    void (*free)(void *context, void *arena, size_t bytes);
};

struct python_next python_next;

static struct {
    void (*get_allocator)(int domain, struct python_allocator *allocator);
    void (*set_allocator)(int domain, const struct python_allocator *allocator);
    void (*get_arenas)(struct arena_allocator *allocator);
    void (*set_arenas)(const struct arena_allocator *allocator);
    const char *(*allocator_name)(void); /* NULL unless all allocators are CPython's own. */

    const struct python_allocator *wrappers;
    struct python_allocator next_raw;
    struct arena_allocator next_arenas;
    void (**dealloc_slot)(void *code);
    void (*next_dealloc)(void *code);
    bool is_wanted, is_sampling, has_chosen, has_dealloc;
    bool is_changing; /* Keeps our own calls from waiting for each other in the interpreter. */
} hooks;

/* The states of daemon threads are the first thing that a finalization frees, and they go this way.
 */
static void free_raw(void *context, void *block)
{
    python_await_readers();
    hooks.next_raw.free(context, block);
}

/* The contexts stay as they are. So a thread that reads a table while it changes still calls a
 * function with the context that it needs. `name` is NULL for allocators that are not CPython's. */
static void wrap_allocators(const char *name)
{
    bool is_plain = name && strcmp(name, "pymalloc") == 0;
    STORE(python_next.pooled_bytes,
          name ? PYTHON_POOLED_BYTES - (is_plain ? 0 : DEBUG_HOOK_BYTES) : 0);
    STORE(python_next.lacks_free_wrappers, is_plain && hooks.is_sampling);
    for (int domain = 0; domain < PYTHON_DOMAIN_COUNT; domain++) {
        struct python_allocator wrapper = hooks.wrappers[domain];
        hooks.get_allocator(FIRST_DOMAIN + domain, &python_next.allocators[domain]);
        wrapper.context = python_next.allocators[domain].context;
        if (python_next.lacks_free_wrappers)
            wrapper.free = python_next.allocators[domain].free;
        hooks.set_allocator(FIRST_DOMAIN + domain, &wrapper);
    }
    struct python_allocator raw;
    hooks.get_allocator(RAW_DOMAIN, &raw);
    hooks.next_raw = raw;
    raw.free = free_raw;
    hooks.set_allocator(RAW_DOMAIN, &raw);
}

static void wrap_arenas(void);

/* An interpreter that is initialized a second time resets its allocators. If they are not its own,
 * someone has wrapped ours, as tracemalloc does. */
static void keep_allocators_wrapped(void)
{
    if (!LOAD(hooks.is_wanted) || EXCHANGE(hooks.is_changing, true))
        return;
    const char *name = hooks.allocator_name ? hooks.allocator_name() : NULL;
    if (name ? strncmp(name, "malloc", strlen("malloc")) != 0 : !hooks.has_chosen) {
        wrap_allocators(name);
        wrap_arenas();
    }
    STORE(hooks.has_chosen, true);
    PUBLISH(hooks.is_changing, false);
}

static void *allocate_arena(void *context, size_t bytes)
{
    if (UNLIKELY(!LOAD(hooks.has_chosen)))
        keep_allocators_wrapped();
    void *arena;
    IN_ALLOCATOR(bytes >= LEAST_ARENA_BYTES, arena = hooks.next_arenas.allocate(context, bytes));
    return arena;
}

static void free_arena(void *context, void *arena, size_t bytes)
{
    IN_ALLOCATOR(bytes >= LEAST_ARENA_BYTES, hooks.next_arenas.free(context, arena, bytes));
}

static void wrap_arenas(void)
{
    struct arena_allocator current;
    hooks.get_arenas(&current);
    if (hooks.next_arenas.allocate && current.allocate != hooks.next_arenas.allocate)
        return;
    hooks.next_arenas = current;
    hooks.set_arenas(&(struct arena_allocator){current.context, allocate_arena, free_arena});
}

static void deallocate_code(void *code)
{
    python_note_death((uintptr_t)code);
    python_await_readers();
    keep_allocators_wrapped();
    hooks.next_dealloc(code);
}

static bool find_functions(void)
{
    hooks.get_allocator = python_symbol("PyMem_GetAllocator");
    hooks.set_allocator = python_symbol("PyMem_SetAllocator");
    hooks.get_arenas = python_symbol("PyObject_GetArenaAllocator");
    hooks.set_arenas = python_symbol("PyObject_SetArenaAllocator");
    hooks.allocator_name = python_symbol("_PyMem_GetCurrentAllocatorName");
    hooks.dealloc_slot = (void *)(python.code_type + python.head_bytes + PYTHON_TYPE_DEALLOC);
    return hooks.get_allocator && hooks.set_allocator && hooks.get_arenas && hooks.set_arenas &&
           sys_is_writable((uintptr_t)hooks.dealloc_slot);
}

enum format_module_flag python_hooks_install(const ElfW(Dyn) *module,
                                             const struct python_allocator *wrappers,
                                             bool is_running, heaptally_mode mode)
{
    if (!symbols_find_in(module, PYTHON_TELLTALE))
        return 0;
    if (python.module != module && python_is_loaded())
        return FORMAT_MODULE_PYTHON_SECOND;
    if (!is_running && python.module == module && hooks.dealloc_slot &&
        *hooks.dealloc_slot == deallocate_code)
        return 0;
    STORE(python.is_followed, false);
    /* A library that has just been loaded has none of our hooks, whatever was at its address. */
    if (!is_running || python.module != module) {
        memset(&hooks, 0, sizeof hooks);
        python_reuse_forget();
    }
    enum python_verdict verdict = python_inspect(module);
    if (verdict == PYTHON_UNKNOWN)
        return FORMAT_MODULE_PYTHON_UNKNOWN;
    if (verdict != PYTHON_FOLLOWED || !find_functions())
        return FORMAT_MODULE_PYTHON_MISMATCHED;

    hooks.wrappers = wrappers;
    hooks.is_wanted = true;
    hooks.is_sampling = mode == HEAPTALLY_MODE_SAMPLE;
    if (!EXCHANGE(hooks.has_dealloc, true)) {
        hooks.next_dealloc = *hooks.dealloc_slot;
        PUBLISH(*hooks.dealloc_slot, deallocate_code);
    }
    /* Sample mode is to cost next to nothing, so its reports say what they may get wrong. */
    if (!hooks.is_sampling)
        python_reuse_prevent();
    else
        python_reuse_allow();
    if (is_running)
        keep_allocators_wrapped();
    else
        wrap_arenas();
    PUBLISH(python.is_followed, true);
    return FORMAT_MODULE_PYTHON;
}

void python_hooks_remove(void)
{
    STORE(python.is_followed, false);
    if (!EXCHANGE(hooks.is_wanted, false) || !python_is_loaded() ||
        EXCHANGE(hooks.is_changing, true))
        return;
    struct python_allocator current[PYTHON_DOMAIN_COUNT], raw;
    hooks.get_allocator(RAW_DOMAIN, &raw);
    bool are_ours = raw.free == free_raw;
    for (int domain = 0; domain < PYTHON_DOMAIN_COUNT; domain++) {
        hooks.get_allocator(FIRST_DOMAIN + domain, &current[domain]);
        are_ours &= current[domain].malloc == hooks.wrappers[domain].malloc;
    }
    for (int domain = 0; are_ours && domain < PYTHON_DOMAIN_COUNT; domain++)
        hooks.set_allocator(FIRST_DOMAIN + domain, &python_next.allocators[domain]);
    if (are_ours)
        hooks.set_allocator(RAW_DOMAIN, &hooks.next_raw);
    hooks.has_chosen &= !are_ours;

    python_reuse_allow();
    struct arena_allocator arenas;
    hooks.get_arenas(&arenas);
    if (arenas.allocate == allocate_arena)
        hooks.set_arenas(&hooks.next_arenas);
    void (*ours)(void *) = deallocate_code;
    hooks.has_dealloc = !REPLACE(*hooks.dealloc_slot, ours, hooks.next_dealloc);
    PUBLISH(hooks.is_changing, false);
}
