#include "analyzer/process/attach/tracee.h"

#include "analyzer/util/clock.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

enum { SYSCALL_TRAP = SIGTRAP | 0x80, EVENT_SHIFT = 8, LOOK_AGAIN_NS = 10 * 1000 * 1000 };

long tracee_request(const struct tracee *tracee, int request, uintptr_t address, uintptr_t data)
{
    long result = ptrace(request, tracee->tid, address, data);
    return result < 0 ? -errno : result;
}

int tracee_get_set(const struct tracee *tracee, int set, void *buffer, size_t *bytes)
{
    struct iovec vector = {buffer, *bytes};
    int result = (int)tracee_request(tracee, PTRACE_GETREGSET, set, (uintptr_t)&vector);
    *bytes = vector.iov_len;
    return result;
}

int tracee_put_set(const struct tracee *tracee, int set, const void *buffer, size_t bytes)
{
    struct iovec vector = {(void *)buffer, bytes};
    return (int)tracee_request(tracee, PTRACE_SETREGSET, set, (uintptr_t)&vector);
}

int tracee_put_registers(const struct tracee *tracee, const struct registers *registers)
{
    return tracee_put_set(tracee, NT_PRSTATUS, registers, sizeof *registers);
}

static struct stop stop_from(int status)
{
    int signal = status & ((1 << EVENT_SHIFT) - 1);
    if (status >> EVENT_SHIFT == PTRACE_EVENT_STOP)
        return (struct stop){.kind = signal == SIGTRAP ? STOP_INTERRUPTED : STOP_SUSPENDED};
    return signal == SYSCALL_TRAP ? (struct stop){.kind = STOP_AT_SYSCALL}
                                  : (struct stop){.kind = STOP_AT_SIGNAL, .signal = signal};
}

int tracee_wait(const struct tracee *tracee, uint64_t deadline_ns, struct stop *stop)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (;;) {
        /* A stop that is left uncollected still delivers its signal if the tracer dies. */
        siginfo_t info = {0};
        if (waitid(P_PID, tracee->tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
            return -ESRCH;
        if (info.si_pid && info.si_code == CLD_TRAPPED) {
            *stop = stop_from(info.si_status);
            return 0;
        }
        if (info.si_pid) {
            /* Hands the ended thread back to its real parent. */
            waitid(P_PID, tracee->tid, &info, WEXITED | WNOHANG | __WALL);
            return -ESRCH;
        }
        if (clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
            return -ETIMEDOUT;
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = LOOK_AGAIN_NS});
    }
}

int tracee_advance(const struct tracee *tracee, int signal)
{
    long result = tracee_request(tracee, PTRACE_INTERRUPT, 0, 0);
    return (int)(result < 0 ? result : tracee_request(tracee, PTRACE_CONT, 0, signal));
}

/* Any stop makes epoll_wait, sigtimedwait and sockets with a timeout fail with EINTR, though no
 * handler ran. Such a call is changed so that the kernel restarts it.

 */
static int read_registers_for_restart(struct tracee *tracee)
{
    size_t bytes = sizeof tracee->registers;
    int result = tracee_get_set(tracee, NT_PRSTATUS, &tracee->registers, &bytes);
    struct position *position = &tracee->position;
    *position = processor->locate(&tracee->registers);
    if (result < 0 || position->result != -EINTR || position->syscall < 0 ||
        position->syscall == SYS_close)
        return result;
    position->result = RESTART_UNLESS_HANDLED;
    processor->set_result(&tracee->registers, position->result);
    return tracee_put_registers(tracee, &tracee->registers);
}

int tracee_seize(struct tracee *tracee, pid_t tid, uint64_t deadline_ns)
{
    *tracee = (struct tracee){.tid = tid};
    int result = (int)tracee_request(tracee, PTRACE_SEIZE, 0, PTRACE_O_TRACESYSGOOD);
    if (result < 0)
        return result;
    /* If a request fails, the thread is ending, and the wait says so. */
    tracee_request(tracee, PTRACE_INTERRUPT, 0, 0);
    struct stop stop;
    while ((result = tracee_wait(tracee, deadline_ns, &stop)) == 0 && stop.kind == STOP_AT_SIGNAL)
        tracee_advance(tracee, stop.signal);
    if (result < 0)
        return result;
    result = stop.kind == STOP_SUSPENDED ? -EBUSY : read_registers_for_restart(tracee);
    if (result < 0)
        tracee_release(tracee);
    return result;
}

void tracee_release(const struct tracee *tracee)
{
    enum { DYING_NS = 1000 * 1000 * 1000 };
    struct stop stop;
    /* A thread that was killed meanwhile must be collected, or its parent would never hear. */
    if (tracee_request(tracee, PTRACE_DETACH, 0, 0) < 0)
        tracee_wait(tracee, clock_ns(CLOCK_MONOTONIC) + DYING_NS, &stop);
}
