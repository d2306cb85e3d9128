/* Keeps a walk inside readable memory, whatever the unwind data or the stack hold.
 *
 * A thread's own stack is probed once and remembered. Any other stack, such as a coroutine's, may
 * be gone by the next walk, so each walk probes the pages that it reads there. */
#pragma once

#include "base/atomic.h"

struct address_range {
    uintptr_t start, end;
};

struct stack_bounds {
    struct address_range own; /* The part of the thread's own stack that is known. */
    uintptr_t unreadable;     /* A page under it; nothing lower is part of it. */
};

/* The first thread of a program has the kernel's stack; libc gave the others theirs. */
void bounds_init(struct stack_bounds *bounds, bool is_first_thread);

struct address_range bounds_search(struct stack_bounds *bounds, uintptr_t sp);

/* What may be read at once by a walk from `sp`. */
static ALWAYS_INLINE struct address_range bounds_from(struct stack_bounds *bounds, uintptr_t sp)
{
    if (LIKELY(sp >= bounds->own.start && sp < bounds->own.end))
        return (struct address_range){sp, bounds->own.end};
    return bounds_search(bounds, sp);
}

bool bounds_extend(const struct stack_bounds *bounds, struct address_range *readable,
                   uintptr_t address);

static ALWAYS_INLINE bool bounds_read(const struct stack_bounds *bounds,
                                      struct address_range *readable, uintptr_t address,
                                      uintptr_t *value)
{
    if (UNLIKELY(address % sizeof *value != 0))
        return false;
    if (UNLIKELY(address < readable->start || address >= readable->end) &&
        !bounds_extend(bounds, readable, address))
        return false;
    *value = *(const uintptr_t *)address;
    return true;
}
