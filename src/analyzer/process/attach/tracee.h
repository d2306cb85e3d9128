/* One thread of another process, under ptrace. The caller has SIGCHLD blocked.
 *
 * Functions return 0 or a negative errno value: -ESRCH if the thread has gone, and -ETIMEDOUT when
 * CLOCK_MONOTONIC reaches the deadline. After a timeout, only the caller's exit lets the thread go.
 */
#pragma once

#include "analyzer/process/attach/processor.h"

#include <sys/types.h>

struct tracee {
    pid_t tid;
    struct registers registers; /* As it was stopped. */
    struct position position;
};

/* Stops the thread so that its system call will resume. Fails with -EPERM if it may not be traced,
 * and with -EBUSY if its process is suspended. */
int tracee_seize(struct tracee *tracee, pid_t tid, uint64_t deadline_ns);
void tracee_release(const struct tracee *tracee);

enum stop_kind {
    STOP_INTERRUPTED,
    STOP_SUSPENDED, /* With its whole process, as by SIGSTOP. */
    STOP_AT_SYSCALL,
    STOP_AT_SIGNAL,
};

struct stop {
    enum stop_kind kind;
    int signal; /* To pass on when it resumes, or 0. */
};

int tracee_wait(const struct tracee *tracee, uint64_t deadline_ns, struct stop *stop);
/* Resumes a stopped thread until it has finished its system call or taken its signal, and stops it
 * again before it runs an instruction of its own. */
int tracee_advance(const struct tracee *tracee, int signal);

/* ptrace(2) on this thread. Returns its result or a negative errno value. */
long tracee_request(const struct tracee *tracee, int request, uintptr_t address, uintptr_t data);
/* *bytes becomes the size of the set. */
int tracee_get_set(const struct tracee *tracee, int set, void *buffer, size_t *bytes);
int tracee_put_set(const struct tracee *tracee, int set, const void *buffer, size_t bytes);
int tracee_put_registers(const struct tracee *tracee, const struct registers *registers);
