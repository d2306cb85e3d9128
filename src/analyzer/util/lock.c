#include "analyzer/util/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

enum lock_state lock_probe_own(int descriptor)
{
    /* Shared locks do not exclude each other, so two readers can probe at once. */
    if (flock(descriptor, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? LOCK_STATE_HELD : LOCK_STATE_UNKNOWN;
    flock(descriptor, LOCK_UN);
    return LOCK_STATE_FREE;
}

enum lock_state lock_probe(int descriptor)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    int own = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (own < 0)
        return LOCK_STATE_UNKNOWN;
    enum lock_state state = lock_probe_own(own);
    close(own);
    return state;
}
