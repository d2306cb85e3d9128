/* Borrows a stopped thread to call functions in its process.
 *
 * Every call returns into a chain of signal frames on the thread's stack, which put back errno,
 * dlerror's state, the signal mask and all registers. So the thread finds its own way home if the
 * tracer dies at any instruction. A living tracer catches it before the first frame and restores it
 * directly, because rt_sigreturn forgets how long an interrupted wait has left.
 *
 * Errors are those of analyzer/process/attach/tracee.h. */
#pragma once

#include "analyzer/process/attach/target.h"
#include "analyzer/process/attach/tracee.h"

enum { LOAN_SCRATCH_BYTES = 1024 };

/* What a call may change in the thread's own variables. */
struct thread_locals {
    uint64_t dlerror_state;
    int32_t error_number;
};

struct loan {
    const struct target *target;
    const struct tracee *tracee;
    uint64_t deadline_ns;
    uint64_t scratch;         /* The address of LOAN_SCRATCH_BYTES for arguments. */
    long last_syscall_result; /* Returning overwrites a function's own result. */
    int failure;              /* Once a call has lost the thread, nothing more is done to it. */

    uint64_t first_frame;
    uint64_t signal_mask;
    struct thread_locals locals;
    size_t vector_bytes;
    uint8_t vectors[PROCESSOR_VECTOR_BYTES];
};

int loan_begin(struct loan *loan, const struct target *target, const struct tracee *tracee,
               uint64_t deadline_ns);
int loan_call(struct loan *loan, struct call call);
/* For a function that does nothing before it takes a lock. If it has to wait long for that, it is
 * abandoned, and the result is -EWOULDBLOCK; the loan goes on. */
int loan_try_call(struct loan *loan, struct call call);
void loan_return(const struct loan *loan);
