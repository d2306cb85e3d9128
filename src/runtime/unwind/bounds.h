/* Keeps a walk inside readable memory, whatever the unwind data or the stack hold.
 *
 * A thread's own stack is probed once and remembered. Any other stack, such as a coroutine's, may
 * be gone by the next walk, so each walk probes the pages that it reads there. */
#pragma once

#include "runtime/os/atomic.h"

struct address_range {
    uintptr_t start, end;
};

struct stack_bounds {
    struct address_range own; /* The part of the thread's own stack that is known. */
    uintptr_t unreadable;     /* A page under it; nothing lower is part of it. */
};

/* The first thread of a program has the kernel's stack; libc gave the others theirs. */
void bounds_init(struct stack_bounds *bounds, bool is_first_thread);

uintptr_t bounds_search(struct stack_bounds *bounds, uintptr_t sp);

/* How far up from `sp` everything is known to be readable. */
static ALWAYS_INLINE uintptr_t bounds_end_from(struct stack_bounds *bounds, uintptr_t sp)
{
    if (LIKELY(sp >= bounds->own.start && sp < bounds->own.end))
        return bounds->own.end;
    return bounds_search(bounds, sp);
}

/* Whether a walk at `sp` may read the word at an address. *end is how far up from `sp` everything
 * is readable; it moves on with each probe, and then holds from the probed word up. */
bool bounds_allow(const struct stack_bounds *bounds, uintptr_t sp, uintptr_t *end,
                  uintptr_t address);
