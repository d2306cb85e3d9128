/* The definitions that the program would use without the preload. The hooks pass calls on to them.
 */
#pragma once

#include "runtime/loader/symbols.h"
#include "runtime/tracker/mappings.h"
#include "shared/heap/entry_points.h"
#include "shared/heap/operators.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* glibc exports this, but no header declares it. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                      void *module);

/* clang-format off */
#define LIBC_FUNCTIONS(X) \
    X(malloc) X(free) X(calloc) X(realloc) \
    X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc) \
    X(mmap) X(mmap64) X(munmap) X(mremap) X(sbrk) \
    X(execve) X(execvpe) X(execveat) X(fexecve) X(posix_spawn) X(posix_spawnp) \
    X(system) X(popen) X(dlopen) X(dlmopen) \
    X(daemon) X(exit) X(_exit) X(_Fork) X(clone) X(__register_atfork) \
    X(prctl) X(sigaltstack) X(syscall) X(pthread_setname_np)
/* clang-format on */

#define NEXT_OPERATOR_ID(name, ...) ID_##name,
enum operator_id {
    NEW_OPERATORS(NEXT_OPERATOR_ID) DELETE_OPERATORS(NEXT_OPERATOR_ID) OPERATOR_COUNT
};

#define NEXT_ENTRY_POINT_ID(shape, name, ...) ID_##name,
enum entry_point_id { EXPORTED_ENTRY_POINTS(NEXT_ENTRY_POINT_ID) ENTRY_POINT_COUNT };

struct next_function {
    void *address;          /* NULL if no module that was loaded at the start has it. */
    bool is_allocators;     /* It is in the same module as the next malloc. */
    bool is_malloc;         /* It comes to the same as a call of the hooked malloc or free. */
    bool is_self_contained; /* It calls no hooked function itself: see marking.h. */
};

struct next {
#define NEXT_POINTER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LIBC_FUNCTIONS(NEXT_POINTER)
    const ElfW(Dyn) *allocator;
    struct address_range allocator_code; /* Empty for libc's own allocator. */
    struct next_function operators[OPERATOR_COUNT], entry_points[ENTRY_POINT_COUNT];
};

extern __attribute__((visibility("hidden"))) struct next next;

/* Fills in `next`, and withdraws the exports that have no definition behind them. */
void next_resolve(void);

/* Does what operator new does while there is memory. The alignment is 0 for the plain forms. */
static inline void *next_try_new(size_t bytes, size_t alignment)
{
    if (!alignment)
        return next.malloc(bytes ? bytes : 1);
    void *block = NULL;
    alignment = alignment < sizeof block ? sizeof block : alignment;
    return next.posix_memalign(&block, alignment, bytes ? bytes : 1) == 0 ? block : NULL;
}
