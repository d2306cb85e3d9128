/* Makes a stopped thread of another process call functions, and then restores it.
 *
 * Every call returns into a chain of signal frames on the thread's stack, which put back errno,
 * dlerror's state, the signal mask and all registers. So the thread restores itself if the tracer
 * dies at any instruction. A living tracer stops the thread before the first frame and restores it
 * directly, because rt_sigreturn forgets how long an interrupted wait has left.
 *
 * Errors are those of analyzer/process/attach/tracee.h. */
#pragma once

#include "analyzer/process/attach/target.h"
#include "analyzer/process/attach/tracee.h"

enum { INJECTION_SCRATCH_BYTES = 1024 };

/* What a call may change in the thread's own variables. */
struct thread_locals {
    uint64_t dlerror_state;
    int32_t error_number;
};

struct injection {
    const struct target *target;
    const struct tracee *tracee;
    uint64_t deadline_ns;
    uint64_t scratch;         /* The address of INJECTION_SCRATCH_BYTES for arguments. */
    long last_syscall_result; /* The function's own result is lost when it returns. */
    int failure;              /* After a failed call, the thread is left alone. */

    uint64_t first_frame;
    uint64_t signal_mask;
    struct thread_locals locals;
    size_t vector_bytes;
    uint8_t vectors[PROCESSOR_VECTOR_BYTES];
};

int injection_begin(struct injection *injection, const struct target *target,
                    const struct tracee *tracee, uint64_t deadline_ns);
int injection_call(struct injection *injection, struct injected_call call);
/* For a function that does nothing before it takes a lock. If it has to wait long for that, it is
 * abandoned, and the result is -EWOULDBLOCK; further calls may follow. */
int injection_try_call(struct injection *injection, struct injected_call call);
void injection_end(const struct injection *injection);
