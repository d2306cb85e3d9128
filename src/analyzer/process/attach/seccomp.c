#include "analyzer/process/attach/seccomp.h"

#include "shared/base/seccomp_filter.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* The loader and the injected calls make these, or the agent cannot record without them. The agent
 * is told which other calls to avoid. */
#define NEEDED_CALLS(X)                                                                            \
    X(close), X(fcntl), X(flock), X(fstat), X(ftruncate), X(futex), X(getpid), X(getrandom),       \
        X(memfd_create), X(mmap), X(mprotect), X(mremap), X(munmap), X(newfstatat), X(openat),     \
        X(pread64), X(prlimit64), X(read), X(recvmsg), X(restart_syscall), X(rt_sigprocmask),      \
        X(rt_sigreturn), X(socketpair)

static const struct {
    const char *name;
    uint32_t number;
} needed_calls[] = {
#define ENTRY(name)                                                                                \
    {                                                                                              \
#name, SYS_##name                                                                          \
    }
    NEEDED_CALLS(ENTRY),
#undef ENTRY
};

static bool permits(const struct sock_filter *filter, size_t length, uint32_t call)
{
    unsigned outcomes = seccomp_filter_outcomes(filter, length, call, NULL);
    return outcomes & SECCOMP_ALLOWS && !(outcomes & SECCOMP_HARMS);
}

int seccomp_examine(const struct tracee *tracee, const char **forbidden,
                    struct attach_calls *harmful)
{
    *forbidden = NULL;
    for (uintptr_t index = 0; !*forbidden; index++) {
        struct sock_filter filter[BPF_MAXINSNS] = {0};
        long length = tracee_request(tracee, PTRACE_SECCOMP_GET_FILTER, index, (uintptr_t)filter);
        if (length < 0)
            return length == -ENOENT ? 0 : length == -ESRCH ? -ESRCH : -EACCES;
        for (long call = 0; call < ATTACH_CALL_NUMBERS; call++) {
            if (seccomp_filter_outcomes(filter, length, call, NULL) & SECCOMP_HARMS)
                harmful->bits[call / 8] |= 1 << call % 8;
        }
        for (size_t i = 0; i < sizeof needed_calls / sizeof *needed_calls && !*forbidden; i++) {
            if (!permits(filter, length, needed_calls[i].number))
                *forbidden = needed_calls[i].name;
        }
    }
    return 0;
}
