#include "runtime/interpose/preload/start.h"

#include "runtime/api/copies.h"
#include "runtime/interpose/preload/marking.h"
#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/patch_paths.h"
#include "runtime/interpose/preload/patching.h"
#include "runtime/interpose/preload/python.h"
#include "runtime/loader/generation.h"
#include "runtime/lost/fresh.h"
#include "runtime/lost/lost.h"
#include "runtime/output/host.h"
#include "runtime/tracker/confinement.h"
#include "runtime/tracker/mappings.h"
#include "runtime/tracker/modules.h"

#include <string.h>

static void start_on_loading(void);
DEFINE_COPY(start_on_loading)

static struct path_functions started_functions(void)
{
    hooks_ensure_started();
    return paths_functions(LOAD(hooks_path));
}

static void *start_and_malloc(size_t bytes)
{
    return started_functions().malloc(bytes);
}

static void *start_and_allocate(ALLOCATE_PARAMETERS)
{
    return started_functions().allocate(first, second, bytes, function);
}

static int start_and_posix_memalign(void **result, size_t alignment, size_t bytes)
{
    return started_functions().posix_memalign(result, alignment, bytes);
}

static void start_and_free(void *block)
{
    started_functions().free(block);
}

static void *start_and_realloc(void *old, size_t bytes)
{
    return started_functions().realloc(old, bytes);
}

static void *start_and_record(void *block, size_t bytes)
{
    return started_functions().record(block, bytes);
}

bool hooks_are_started;
struct path_functions hooks_current = {start_and_malloc,         start_and_allocate,
                                       start_and_posix_memalign, start_and_free,
                                       start_and_realloc,        start_and_record};

/* Another module's malloc comes before ours, and has not yet passed a call on to us. Until it does,
 * the profile says that the program has a malloc of its own. */
static bool awaits_first_malloc;

static void *note_first_malloc(size_t bytes);

static void follow_path(enum tracker_path path)
{
    STORE(hooks_path, path);
    patch_paths_follow(path);
    struct path_functions functions = paths_functions(path);
    struct tracker *tracker = tracker_current();
    if (tracker && LOAD(awaits_first_malloc)) {
        SET_BITS(tracker->process->gaps, FORMAT_GAP_OWN_MALLOC);
        functions.malloc = note_first_malloc;
    }
    STORE(hooks_current.malloc, functions.malloc);
    STORE(hooks_current.allocate, functions.allocate);
    STORE(hooks_current.posix_memalign, functions.posix_memalign);
    STORE(hooks_current.free, functions.free);
    STORE(hooks_current.realloc, functions.realloc);
    STORE(hooks_current.record, functions.record);
}

static void stop_awaiting_malloc(void)
{
    struct tracker *tracker = tracker_current();
    if (tracker)
        CLEAR_BITS(tracker->process->gaps, FORMAT_GAP_OWN_MALLOC);
    STORE(awaits_first_malloc, false);
    follow_path(LOAD(hooks_path));
}

static void *note_first_malloc(size_t bytes)
{
    stop_awaiting_malloc();
    return paths_functions(LOAD(hooks_path)).malloc(bytes);
}

/* A program that links the library gets a file only if it names one. */
static bool is_preloaded(void)
{
    struct loaded_object object;
    const char *preloads = host_variable("LD_PRELOAD");
    if (!preloads || !loader_find((uintptr_t)is_preloaded, &object))
        return false;
    const char *slash = strrchr(object.link_map->l_name, '/');
    return (slash && strstr(preloads, slash + 1)) || strstr(preloads, "libheaptally-malloc.so");
}

/* A patched `new` that throws has allocated the exception while its thread was marked. */
static void expect_unknown_frees(void)
{
    struct tracker *tracker = tracker_current();
    if (tracker)
        SET_BITS(tracker->process->flags, FORMAT_EXPECTS_UNKNOWN_FREES);
}

/* Takes the flags of the plans that have just been carried out. */
static void adapt_to_patches(uint32_t flags)
{
    processor_on_throw = expect_unknown_frees;
    if (flags & PATCH_PLAN_HAS_PRIVATE_BLOCKS)
        expect_unknown_frees();
    if (flags & PATCH_PLAN_REPLACES_MALLOC && LOAD(awaits_first_malloc))
        stop_awaiting_malloc();
}

static void start(void)
{
    confinement_inherit();
    next_resolve();
    marking_install();
    lost_install(symbols_find_in(symbols_find_first("gnu_get_libc_version").module, "exit"));
    mappings_note_hooks();
    PUBLISH(hooks_are_started, true);

    /* A sanitizer allocates while it starts, when the functions that it wraps cannot be called.
     * A copy that is not elected only passes on what the elected one's hooks give it. */
    if (symbols_find_in(next.allocator, "__sanitizer_get_allocated_size") ||
        copies_elect(&this_copy) != &this_copy) {
        follow_path(TRACKER_OFF);
        return;
    }
    if (symbols_find_first("calloc").module == symbols_own_module())
        loader_watch();
    struct symbol first_malloc = symbols_find_first("malloc");
    awaits_first_malloc = first_malloc.module != symbols_own_module();
    if (awaits_first_malloc)
        modules_mark(first_malloc.address, FORMAT_MODULE_DEFINES_MALLOC);
    /* mimalloc 3 frees its own records with mi_free, but takes them from private functions. */
    uint32_t flags = symbols_find_first("mi_heap_main").address ? FORMAT_EXPECTS_UNKNOWN_FREES : 0;
    tracker_start(&(struct tracker_start){
        .flags = flags, .wants_file = is_preloaded(), .on_path_change = follow_path});
    if (tracker_current() && tracker_current()->options.find_lost)
        next.malloc = fresh_wrap_malloc(next.malloc);
    if (tracker_current())
        adapt_to_patches(patching_start());
}

/* No thread can exist yet, because creating one allocates. */
void hooks_start(void)
{
    symbols_hold_modules();
    start();
    symbols_release_modules();
}

#ifdef __x86_64__
/* The start-up code of every module calls this function of gprof's, if some module has it. That is
 * before the module's constructors, and so before any thread can be running its code. */
EXPORTED __attribute__((weak)) void __gmon_start__(void);
void __gmon_start__(void)
{
    hooks_ensure_started();
    adapt_to_patches(patching_add_library((uintptr_t)__builtin_return_address(0)));
    python_add_library(&hooks_current, (uintptr_t)__builtin_return_address(0));
}
#endif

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
    python_start(&hooks_current);
}
