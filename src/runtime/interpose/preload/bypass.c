/* The calls by which a module gets at libc's malloc without passing heaptally's. Tracking such
 * blocks would mean changing the program, so these hooks only mark the profile as incomplete.
 *
 * A library that is opened with RTLD_DEEPBIND, or in another namespace, binds to libc's malloc. The
 * loader searches by the paths of whichever module the return address is in, so the hooks of dlopen
 * and dlmopen end in a jump, and never learn whether the library was found. */
#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/start.h"
#include "runtime/tracker/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

static bool is_missing(const char *file)
{
    struct stat status;
    return strchr(file, '/') && !strchr(file, '$') &&
           SYS_CALL(newfstatat, AT_FDCWD, file, &status, 0) == -ENOENT;
}

static __attribute__((noinline)) void note_bound_library(const char *file, int flags)
{
    if (!file || flags & RTLD_NOLOAD || is_missing(file))
        return;
    struct thread *thread = tracker_enter();
    if (!thread)
        return;
    struct tracker *tracker = thread->tracker;
    if (!LOAD(tracker->process->bound_library))
        PUBLISH(tracker->process->bound_library,
                table_append_text(&tracker->store, &tracker->text, file, strnlen(file, PATH_MAX)));
    SET_BITS(tracker->process->gaps, FORMAT_GAP_BOUND_PAST);
    tracker_leave();
}

/* Before glibc 2.34 the real functions are in libdl, which may be loaded late. */
#define FIND_IF_LATE(name) (LOAD(next.name) ?: (next.name = symbols_find_next(#name).address))

EXPORTED void *dlopen(const char *file, int flags)
{
    hooks_ensure_started();
    if (flags & RTLD_DEEPBIND)
        note_bound_library(file, flags);
    return FIND_IF_LATE(dlopen) ? next.dlopen(file, flags) : NULL;
}

EXPORTED void *dlmopen(Lmid_t namespace, const char *file, int flags)
{
    hooks_ensure_started();
    if (namespace != LM_ID_BASE || flags & RTLD_DEEPBIND)
        note_bound_library(file, flags);
    return FIND_IF_LATE(dlmopen) ? next.dlmopen(namespace, file, flags) : NULL;
}

/* An allocator that is built on __libc_malloc is no bypass: its own callers are tracked. */
static __attribute__((noinline)) void note_direct_call(uintptr_t return_address)
{
    hooks_ensure_started();
    const struct tracker *current = tracker_current();
    if (!current || LOAD(current->process->gaps) & FORMAT_GAPS_OF_BYPASS ||
        this_thread.is_in_allocator ||
        (return_address >= next.allocator_code.start && return_address < next.allocator_code.end))
        return;
    struct thread *thread = tracker_enter();
    if (!thread)
        return;
    struct format_module *module = modules_record_at(thread->tracker, return_address);
    if (module &&
        !(LOAD(module->flags) & (FORMAT_MODULE_DEFINES_MALLOC | FORMAT_MODULE_ALLOCATOR_TRACKED))) {
        SET_BITS(module->flags, FORMAT_MODULE_CALLS_LIBC);
        SET_BITS(thread->tracker->process->gaps, FORMAT_GAP_BOUND_PAST);
    }
    tracker_leave();
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the macro defines a function. */
#define DEFINE_DIRECT_CALL(name, parameters, arguments)                                            \
    EXPORTED void *__libc_##name parameters;                                                       \
    void *__libc_##name parameters                                                                 \
    {                                                                                              \
        static __typeof__(__libc_##name) *real;                                                    \
        note_direct_call((uintptr_t)__builtin_return_address(0));                                  \
        if (!LOAD(real))                                                                           \
            STORE(real, symbols_find_next("__libc_" #name).address ?: (void *)next.name);          \
        return LOAD(real) arguments;                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_DIRECT_CALL(malloc, (size_t bytes), (bytes))
DEFINE_DIRECT_CALL(calloc, (size_t count, size_t bytes), (count, bytes))
DEFINE_DIRECT_CALL(memalign, (size_t alignment, size_t bytes), (alignment, bytes))
