/* dlopen and dlmopen. A library that is opened with RTLD_DEEPBIND, or in another namespace, binds
 * to libc's malloc and not to heaptally's. That cannot be changed without changing the program, so
 * the profile is marked as incomplete.
 *
 * The loader searches by the paths of whichever module the return address is in. Both hooks
 * therefore end in a jump, and never learn whether the library was found. */
#include "runtime/interpose/preload/next.h"
#include "runtime/interpose/preload/start.h"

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
