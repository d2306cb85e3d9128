/* C++'s new and delete.
 *
 * The C++ library's operators, and those of allocators that also provide malloc, are malloc and
 * free plus a way to fail. For them the hooks call the next malloc, which keeps the size as it was
 * asked for, and call the next operator only on failure, so that it runs the new-handler and
 * throws. Any other replacement gets every call untouched, and is counted by what it takes from
 * malloc. */
#include "runtime/interpose/common/hooks.h"
#include "runtime/interpose/common/operators.h"
#include "runtime/loader/exports.h"

struct next_operator {
    const char *name;
    void *address;      /* NULL if no C++ library was loaded at the start. */
    bool is_malloc;     /* It comes to the same as the next malloc or free. */
    bool is_allocators; /* It does not call the hooked malloc. */
};

enum operator_id {
#define ID(name, ...) ID##name,
    NEW_OPERATORS(ID) DELETE_OPERATORS(ID) OPERATOR_COUNT
#undef ID
};

static struct next_operator operators[OPERATOR_COUNT] = {
#define ENTRY(symbol, ...) {.name = #symbol},
    NEW_OPERATORS(ENTRY) DELETE_OPERATORS(ENTRY)
#undef ENTRY
};

static bool is_cxx_library(const ElfW(Dyn) *module)
{
    return symbols_find_in(module, "_ZSt15set_new_handlerPFvvE") ||
           symbols_find_in(module, "_ZNSt3__14coutE");
}

static bool reaches_us(const char *name)
{
    return symbols_find_first(name).module == symbols_own_module();
}

void new_hooks_resolve(void)
{
    /* The library's operators call each other, and malloc, by their public names. */
    bool nothing_is_replaced = reaches_us("malloc") && reaches_us("free");
    for (struct next_operator *next = operators; next < operators + OPERATOR_COUNT; next++) {
        struct symbol symbol = symbols_find_next(next->name);
        next->address = symbol.address;
        if (!symbol.address)
            exports_note_unbacked(next->name);
        next->is_allocators = symbol.module == hooks.allocator;
        nothing_is_replaced &= reaches_us(next->name) && (!symbol.address || next->is_allocators ||
                                                          is_cxx_library(symbol.module));
    }
    for (struct next_operator *next = operators; next < operators + OPERATOR_COUNT; next++)
        next->is_malloc = next->is_allocators || nothing_is_replaced;
}

static ALWAYS_INLINE void *allocate(size_t bytes, size_t alignment, struct caller caller)
{
    bool is_marked = alignment && hooks.memalign_reenters;
    if ((!is_marked && hooks_skip_allocation(bytes)) || !hooks_are_tracking())
        return hooks_try_new(bytes, alignment);
    void *block;
    IN_ALLOCATOR(is_marked || hooks.allocator_reenters, block = hooks_try_new(bytes, alignment));
    return hooks_allocated(block, bytes, caller);
}

/* Sample mode's usual case comes first, where it needs no frame. */
#define DEFINE_NEW(symbol, wanted_alignment, parameters, arguments)                                \
    static void *in_general##symbol(size_t bytes UNPACK parameters);                               \
    EXPORTED __attribute__((weak)) void *symbol(size_t bytes UNPACK parameters);                   \
    void *symbol(size_t bytes UNPACK parameters)                                                   \
    {                                                                                              \
        bool is_plain = (wanted_alignment) == 0 && operators[ID##symbol].is_malloc;                \
        void *block = is_plain && hooks_skip_allocation(bytes) ? hooks.next.malloc(bytes) : NULL;  \
        return LIKELY(block) ? block : in_general##symbol(bytes UNPACK arguments);                 \
    }                                                                                              \
    static __attribute__((noinline)) void *in_general##symbol(size_t bytes UNPACK parameters)      \
    {                                                                                              \
        hooks_ensure_started();                                                                    \
        struct next_operator *next = &operators[ID##symbol];                                       \
        void *block = next->is_malloc ? allocate(bytes, wanted_alignment, CALLER()) : NULL;        \
        if (LIKELY(block))                                                                         \
            return block;                                                                          \
        __typeof__(symbol) *real = next->address;                                                  \
        if (!next->is_allocators)                                                                  \
            return real ? real(bytes UNPACK arguments) : NULL;                                     \
        return hooks_maybe_counted(real(bytes UNPACK arguments), bytes, CALLER());                 \
    }

#define DEFINE_DELETE(symbol, unused, parameters, arguments)                                       \
    EXPORTED __attribute__((weak)) void symbol(void *block UNPACK parameters);                     \
    void symbol(void *block UNPACK parameters)                                                     \
    {                                                                                              \
        struct next_operator *next = &operators[ID##symbol];                                       \
        __typeof__(symbol) *real = NULL;                                                           \
        if (UNLIKELY(!next->is_malloc)) {                                                          \
            hooks_ensure_started();                                                                \
            real = next->is_malloc ? NULL : next->address;                                         \
        }                                                                                          \
        if (real)                                                                                  \
            real(block UNPACK arguments);                                                          \
        else                                                                                       \
            hooks_free(block);                                                                     \
    }

NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)
