#include "analyzer/process/attach/seccomp.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* Those of the loader, the agent and the tracker. */
#define NEEDED_CALLS(X)                                                                            \
    X(clock_gettime), X(close), X(fcntl), X(flock), X(fstat), X(ftruncate), X(futex), X(getpid),   \
        X(getppid), X(getrandom), X(gettid), X(madvise), X(memfd_create), X(mmap), X(mprotect),    \
        X(mremap), X(munmap), X(newfstatat), X(openat), X(ppoll), X(prctl), X(pread64),            \
        X(prlimit64), X(read), X(readlinkat), X(recvmsg), X(restart_syscall), X(rt_sigprocmask),   \
        X(rt_sigreturn), X(socketpair), X(tgkill), X(write)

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

/* What the accumulator holds on reaching an instruction, for a call whose arguments are unknown. */
struct value {
    enum { UNREACHED, KNOWN, UNKNOWN } kind;
    uint32_t number;
};

struct evaluation {
    uint32_t call;
    struct value values[BPF_MAXINSNS];
    bool may_allow, may_kill;
};

static void reach(struct evaluation *evaluation, size_t index, struct value value)
{
    if (index >= BPF_MAXINSNS)
        return;
    struct value *there = &evaluation->values[index];
    if (there->kind == UNREACHED)
        *there = value;
    else if (value.kind == UNKNOWN || value.number != there->number)
        there->kind = UNKNOWN;
}

static struct value compute(const struct evaluation *evaluation, struct sock_filter instruction,
                            struct value value)
{
    if (instruction.code == (BPF_LD | BPF_W | BPF_ABS)) {
        if (instruction.k == offsetof(struct seccomp_data, nr))
            return (struct value){KNOWN, evaluation->call};
        if (instruction.k == offsetof(struct seccomp_data, arch))
            return (struct value){KNOWN, processor->audit_architecture};
    }
    if (instruction.code == (BPF_ALU | BPF_AND | BPF_K))
        return (struct value){value.kind, value.number & instruction.k};
    return (struct value){.kind = UNKNOWN};
}

static void jump(struct evaluation *evaluation, size_t next, struct sock_filter instruction,
                 struct value value)
{
    int operation = BPF_OP(instruction.code);
    if (operation == BPF_JA) {
        reach(evaluation, next + instruction.k, value);
        return;
    }
    bool is_open = value.kind == UNKNOWN || BPF_SRC(instruction.code) != BPF_K;
    bool holds = operation == BPF_JEQ   ? value.number == instruction.k
                 : operation == BPF_JGT ? value.number > instruction.k
                 : operation == BPF_JGE ? value.number >= instruction.k
                                        : (value.number & instruction.k) != 0;
    if (is_open || holds)
        reach(evaluation, next + instruction.jt, value);
    if (is_open || !holds)
        reach(evaluation, next + instruction.jf, value);
}

static void conclude(struct evaluation *evaluation, struct sock_filter instruction)
{
    uint32_t action = BPF_RVAL(instruction.code) == BPF_K ? instruction.k & SECCOMP_RET_ACTION_FULL
                                                          : SECCOMP_RET_KILL_PROCESS;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        evaluation->may_allow = true;
    else if (action != SECCOMP_RET_ERRNO)
        evaluation->may_kill = true;
}

/* Jumps only go forward, so one pass follows every path. */
static bool permits(const struct sock_filter *filter, size_t length, uint32_t call)
{
    struct evaluation evaluation = {.call = call, .values[0].kind = UNKNOWN};
    for (size_t i = 0; i < length; i++) {
        struct value value = evaluation.values[i];
        if (value.kind == UNREACHED)
            continue;
        if (BPF_CLASS(filter[i].code) == BPF_RET)
            conclude(&evaluation, filter[i]);
        else if (BPF_CLASS(filter[i].code) == BPF_JMP)
            jump(&evaluation, i + 1, filter[i], value);
        else
            reach(&evaluation, i + 1, compute(&evaluation, filter[i], value));
    }
    return evaluation.may_allow && !evaluation.may_kill;
}

int seccomp_examine(const struct tracee *tracee, const char **forbidden)
{
    *forbidden = NULL;
    for (uintptr_t index = 0; !*forbidden; index++) {
        struct sock_filter filter[BPF_MAXINSNS] = {0};
        long length = tracee_request(tracee, PTRACE_SECCOMP_GET_FILTER, index, (uintptr_t)filter);
        if (length < 0)
            return length == -ENOENT ? 0 : length == -ESRCH ? -ESRCH : -EACCES;
        for (size_t i = 0; i < sizeof needed_calls / sizeof *needed_calls && !*forbidden; i++) {
            if (!permits(filter, length, needed_calls[i].number))
                *forbidden = needed_calls[i].name;
        }
    }
    return 0;
}
