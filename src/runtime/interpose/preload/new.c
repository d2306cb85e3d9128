/* C++'s new and delete.
 *
 * The C++ library's operators, and those of allocators that also provide malloc, are malloc and
 * free plus a way to fail. For them the hooks call the next malloc, which keeps the size as it was
 * asked for, and call the next operator only on failure, so that it runs the new-handler and
 * throws. Any other replacement gets every call untouched, and is counted by what it takes from
 * malloc. */
#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/start.h"

/* Apart, because a variable whose address is taken would keep a hook from ending in a jump. */
static OUT_OF_LINE void *try_any_new(size_t bytes, size_t alignment)
{
    return next_try_new(bytes, alignment);
}

/* The usual case comes first, and needs no more than a call of malloc. */
#define DEFINE_NEW(symbol, wanted_alignment, parameters, arguments)                                \
    static void *in_general##symbol(size_t bytes UNPACK parameters);                               \
    EXPORTED __attribute__((weak)) void *symbol(size_t bytes UNPACK parameters);                   \
    void *symbol(size_t bytes UNPACK parameters)                                                   \
    {                                                                                              \
        void *block = NULL;                                                                        \
        if (LIKELY(next.operators[ID_##symbol].is_malloc && bytes))                                \
            block =                                                                                \
                (wanted_alignment) ? try_any_new(bytes, wanted_alignment) : next.malloc(bytes);    \
        return LIKELY(block) ? hooks_current.record(block, bytes)                                  \
                             : in_general##symbol(bytes UNPACK arguments);                         \
    }                                                                                              \
    static __attribute__((noinline)) void *in_general##symbol(size_t bytes UNPACK parameters)      \
    {                                                                                              \
        hooks_ensure_started();                                                                    \
        const struct next_function *function = &next.operators[ID_##symbol];                       \
        void *block = function->is_malloc ? try_any_new(bytes, wanted_alignment) : NULL;           \
        if (LIKELY(block))                                                                         \
            return hooks_current.record(block, bytes);                                             \
        __typeof__(symbol) *real = function->address;                                              \
        if (!function->is_allocators)                                                              \
            return real ? real(bytes UNPACK arguments) : NULL;                                     \
        return wrapper_allocated_unmarked(real(bytes UNPACK arguments), bytes, CALLER());          \
    }

#define DEFINE_DELETE(symbol, unused, parameters, arguments)                                       \
    EXPORTED __attribute__((weak)) void symbol(void *block UNPACK parameters);                     \
    void symbol(void *block UNPACK parameters)                                                     \
    {                                                                                              \
        const struct next_function *function = &next.operators[ID_##symbol];                       \
        __typeof__(symbol) *real = NULL;                                                           \
        if (UNLIKELY(!function->is_malloc)) {                                                      \
            hooks_ensure_started();                                                                \
            real = function->is_malloc ? NULL : function->address;                                 \
        }                                                                                          \
        if (real)                                                                                  \
            real(block UNPACK arguments);                                                          \
        else                                                                                       \
            hooks_current.free(block);                                                             \
    }

NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)
