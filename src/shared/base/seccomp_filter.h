/* Works out what a seccomp filter would do to a system call, without making the call. */
#pragma once

#include <linux/filter.h>
#include <stddef.h>
#include <stdint.h>

enum { SECCOMP_ARGUMENTS = 6 };

enum seccomp_outcome {
    SECCOMP_ALLOWS = 1 << 0,
    SECCOMP_FAILS = 1 << 1, /* The call is skipped, and gives an errno value. */
    /* The thread or process is killed, takes SIGSYS, or is handed to a tracer or supervisor. */
    SECCOMP_HARMS = 1 << 2,
};

/* Returns the set of outcomes that are possible. The address of the call is always taken as
 * unknown, and so are its arguments if `arguments` is NULL. A filter that is empty, invalid or too
 * intricate to follow may harm. */
unsigned seccomp_filter_outcomes(const struct sock_filter *code, size_t length, long number,
                                 const long arguments[SECCOMP_ARGUMENTS]);
