#include "runtime/interpose/preload/next.h"

#include "runtime/interpose/common/libc_layout.h"
#include "runtime/loader/exports.h"
#include "runtime/tracker/modules.h"

#include <errno.h>

struct next next;

static void describe_allocator(void)
{
    next.allocator = symbols_find_next("malloc").module;
    libc_layout_describe(next.allocator);
    struct loaded_object object;
    if (address_space.has_foreign_malloc && loader_find((uintptr_t)next.allocator, &object))
        next.allocator_code = (struct address_range){object.start, object.end};
}

/* Returns the module that defines the function. */
static const ElfW(Dyn) *resolve_optional(const char *name, struct next_function *function)
{
    struct symbol symbol = symbols_find_next(name);
    if (!symbol.address)
        exports_note_unbacked(name);
    function->address = symbol.address;
    function->is_allocators = symbol.module == next.allocator;
    return symbol.module;
}

static bool is_cxx_library(const ElfW(Dyn) *module)
{
    return symbols_find_in(module, "_ZSt15set_new_handlerPFvvE") ||
           symbols_find_in(module, "_ZNSt3__14coutE");
}

static bool reaches_us(const char *name)
{
    return symbols_find_first(name).module == symbols_own_module();
}

static void resolve_operators(void)
{
#define OPERATOR_NAME(name, ...) #name,
    static const char *const names[] = {NEW_OPERATORS(OPERATOR_NAME)
                                            DELETE_OPERATORS(OPERATOR_NAME)};
    /* The C++ library's operators call each other, and malloc, by their public names. */
    bool nothing_is_replaced = reaches_us("malloc") && reaches_us("free");
    const ElfW(Dyn) *cxx_library = NULL;
    for (size_t i = 0; i < OPERATOR_COUNT; i++) {
        const ElfW(Dyn) *module = resolve_optional(names[i], &next.operators[i]);
        if (module && module != cxx_library && is_cxx_library(module))
            cxx_library = module;
        nothing_is_replaced &=
            reaches_us(names[i]) && (!module || module == next.allocator || module == cxx_library);
    }
    for (size_t i = 0; i < OPERATOR_COUNT; i++)
        next.operators[i].is_malloc = next.operators[i].is_allocators || nothing_is_replaced;
}

static void resolve_entry_points(void)
{
#define ENTRY_POINT_NAME(shape, name, ...) #name,
    static const char *const names[] = {EXPORTED_ENTRY_POINTS(ENTRY_POINT_NAME)};
    const ElfW(Dyn) *marked = NULL;
    for (size_t i = 0; i < ENTRY_POINT_COUNT; i++) {
        const ElfW(Dyn) *module = resolve_optional(names[i], &next.entry_points[i]);
        /* A module that comes earlier and still calls our definition is another copy of the hooks.
         */
        if (module && module == symbols_find_first(names[i]).module)
            next.entry_points[i].address = NULL;
        /* A second allocator maps memory too, which must not be taken for a bypass. */
        if (next.entry_points[i].address && module != next.allocator && module != marked) {
            modules_mark(next.entry_points[i].address, FORMAT_MODULE_ALLOCATOR_TRACKED);
            marked = module;
        }
    }
#define NOTE_DERIVED(shape, name, ...)                                                             \
    next.entry_points[ID_##name].is_malloc =                                                       \
        !next.entry_points[ID_##name].is_allocators || !address_space.has_foreign_malloc;
    DERIVED_ENTRY_POINTS(NOTE_DERIVED, )
}

static long fail_as_missing(void)
{
    errno = ENOSYS;
    return -1;
}

/* Older glibc and musl lack a few of the functions, such as _Fork and execveat. */
static void *resolve_in_libc(const char *name)
{
    void *address = symbols_find_next(name).address;
    if (!address)
        exports_note_unbacked(name);
    return address ? address : (void *)fail_as_missing;
}

void next_resolve(void)
{
#define RESOLVE(name) next.name = resolve_in_libc(#name);
    LIBC_FUNCTIONS(RESOLVE)
    if ((void *)next.mmap64 == (void *)fail_as_missing) /* musl has dropped this name. */
        next.mmap64 = next.mmap;
    describe_allocator();
    resolve_operators();
    resolve_entry_points();
    exports_withdraw_unbacked();
    /* A seccomp filter that went unnoticed could kill the host. */
    exports_replace_in_libc("prctl", next.prctl);
    exports_replace_in_libc("syscall", next.syscall);
}
