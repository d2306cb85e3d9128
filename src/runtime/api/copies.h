/* One tracker in a process, however many copies of the library it has loaded.
 *
 * A copy may be linked into any module with all its names hidden, so each carries an ELF note that
 * leads to its `struct copy`. The first that is asked elects one for good: the first copy with
 * hooks in load order, whose malloc is the one in use, or else the first of all. */
#pragma once

#include "runtime/api/functions.h"
#include "runtime/os/atomic.h"

/* Other versions of the library read this, so it may only grow at its end. */
struct copy {
    uint32_t bytes;
    uint32_t is_elected;
    void (*const *start_hooks)(void); /* Points to NULL in a copy that has no hooks. */
#define COPY_FIELD(result, name, parameters, arguments) __typeof__(api_##name) *(name);
    API_FUNCTIONS(COPY_FIELD)
};

/* NULL until this copy has called copies_elect. */
extern __attribute__((visibility("hidden"))) struct copy *copies_elected;

/* Returns the elected copy, or `own` if no copy can be found. The first call takes the lock of
 * dl_iterate_phdr. */
__attribute__((cold)) struct copy *copies_elect(struct copy *own);

/* Starts the elected copy's hooks, if it has any, and with them the tracker. */
void copies_start_hooks(void);

#define COPY_ENTRY(result, name, parameters, arguments) .name = api_##name,

/* The public functions are weak, so that one module can hold two copies. */
#define COPY_PUBLIC_FUNCTION(result, name, parameters, arguments)                                  \
    static __attribute__((noinline)) result elect_and_##name parameters                            \
    {                                                                                              \
        return copies_elect(&this_copy)->name arguments;                                           \
    }                                                                                              \
    __attribute__((weak)) result heaptally_##name parameters                                       \
    {                                                                                              \
        const struct copy *copy = LOAD_ACQUIRE(copies_elected);                                    \
        return LIKELY(copy) ? copy->name arguments : elect_and_##name arguments;                   \
    }

/* Each library registers itself with this, once. It defines `this_copy`, its note, and the
 * functions of heaptally.h. The argument is the function that starts the library's hooks, or NULL.
 */
#define DEFINE_COPY(start_function)                                                                \
    static void (*const start_hooks)(void) = start_function;                                       \
    static __attribute__((used)) struct copy this_copy = {                                         \
        .bytes = sizeof this_copy, .start_hooks = &start_hooks, API_FUNCTIONS(COPY_ENTRY)};        \
    __asm__(".pushsection .note.heaptally, \"a\", %note\n"                                         \
            ".balign 4\n"                                                                          \
            ".long 10, 4, 1\n"                                                                     \
            ".ascii \"heaptally\\0\\0\\0\"\n"                                                      \
            ".long this_copy - .\n"                                                                \
            ".popsection");                                                                        \
    API_FUNCTIONS(COPY_PUBLIC_FUNCTION)
