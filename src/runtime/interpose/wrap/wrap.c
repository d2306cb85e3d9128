/* The top of libheaptally-wrap, for static programs. This folder may use interpose/preload.
 *
 * The archive holds the preload's hooks under the names that the linker's --wrap option expects, so
 * that malloc is __wrap_malloc. A static program has no symbols to search for the functions behind
 * the hooks, so the search is replaced by this table. cmake/Wrap.cmake does the renaming. */
#include "runtime/loader/symbols.h"
#include "runtime/os/atomic.h"

#include <string.h>

/* cmake/Wrap.cmake reads these two lists. musl lacks the second. In glibc each of those shares its
 * object file with one of the first, so a weak reference finds it. */
/* clang-format off */
#define WRAPPED(X) \
    X(malloc) X(free) X(calloc) X(realloc) X(posix_memalign) X(aligned_alloc) X(memalign) \
    X(valloc) X(mmap) X(munmap) X(mremap) X(execve) X(execv) X(execvp) X(execvpe) X(fexecve) \
    X(execl) X(execle) X(execlp) X(daemon) X(exit) X(_exit) X(_Exit) X(prctl) X(pthread_setname_np) \
    X(syscall) X(clone) X(posix_spawn) X(posix_spawnp)
#define WRAPPED_IN_GLIBC(X) X(pvalloc) X(mmap64)
/* clang-format on */

#define DECLARE(name) void __real_##name(void);
#define DECLARE_WEAKLY(name) __attribute__((weak)) DECLARE(name)
WRAPPED(DECLARE)
WRAPPED_IN_GLIBC(DECLARE_WEAKLY)

extern __attribute__((weak)) char __libc_single_threaded;

struct symbol __wrap_symbols_find_next(const char *name);
struct symbol __wrap_symbols_find_next(const char *name)
{
#define ROW(name) {#name, __real_##name},
    static const struct {
        const char *name;
        void (*address)(void);
    } functions[] = {WRAPPED(ROW) WRAPPED_IN_GLIBC(ROW)};
    /* musl's _exit calls _Exit, and would come back to the hook that the two share. */
    name = strcmp(name, "_exit") == 0 ? "_Exit" : name;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (strcmp(functions[i].name, name) == 0)
            return (struct symbol){.address = functions[i].address};
    }
    return (struct symbol){0};
}

__attribute__((constructor)) static void find_single_threaded_flag(void)
{
    if (&__libc_single_threaded)
        STORE(single_threaded_flag, &__libc_single_threaded);
}
