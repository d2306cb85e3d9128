/* Keeps a walk inside readable memory, whatever the unwind data or the stack hold.
 *
 * The bounds of the thread's own stack are known. Those of any other stack, such as a fiber's, are
 * not, and the memory around it comes and goes. There the walk knows the page that it starts in,
 * and probes each further page with a system call. The probe is left out only if the page has
 * passed one before, and the walk is following frames that are certainly live: every rule so far is
 * *proven*, which means that it has led to a real return address before, and the frame is no larger
 * than it was then. */
#pragma once

#include "runtime/os/atomic.h"

/* No system has smaller pages. */
enum { BOUNDS_PAGE_BYTES = 4096 };

struct address_range {
    uintptr_t start, end;
};

struct stack_bounds {
    struct address_range own; /* The thread's own stack, or the part of it that is known. */
    uintptr_t growth_limit;   /* The own stack cannot grow down to this address. */
};

/* The first thread of a program has the kernel's stack; libc gave the others theirs. */
void bounds_init(struct stack_bounds *bounds, bool is_first_thread);

/* Whether an address below the known part of the own stack belongs to it. */
bool bounds_grow(struct stack_bounds *bounds, uintptr_t sp);

/* How far up from a stack pointer that is in use everything is known to be readable. */
static ALWAYS_INLINE uintptr_t bounds_end_from(struct stack_bounds *bounds, uintptr_t sp)
{
    if (LIKELY(sp < bounds->own.end) &&
        (LIKELY(sp >= bounds->own.start) || (sp > bounds->growth_limit && bounds_grow(bounds, sp))))
        return bounds->own.end;
    return ((sp - 1) | (BOUNDS_PAGE_BYTES - 1)) + 1;
}

/* What one step may read. */
struct stack_reach {
    const struct stack_bounds *bounds;
    uintptr_t trusted_bytes; /* The size of the frame by a proven rule, or 0. */
    bool has_probed;         /* The step has read a word that may not be readable next time. */
};

/* Whether a step from `sp` may read the word at an address. *end is how far up from `sp` everything
 * is readable. It moves on to the end of the word's page, and then holds from that word up. */
bool bounds_allow(struct stack_reach *reach, uintptr_t sp, uintptr_t *end, uintptr_t address);
