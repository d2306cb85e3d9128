/* Captures the calling thread's stack, without frame pointers, locks or changes to the stack.
 *
 * Successive stacks of a thread mostly share their outer frames. So a capture first compares the
 * words that the previous walk read, from the outermost in. Those loads do not depend on each
 * other, and cost a small part of a step. It then walks outward only until it meets a frame beyond
 * which no word has changed: walking on would give the same frames again. */
#pragma once

#include "runtime/unwind/bounds.h"
#include "runtime/unwind/call_site.h"

/* The registers of a function at the moment that a call of its own returns. */
struct caller {
    uintptr_t pc, sp, fp;
};

/* The caller of the function in which this is written. */
#define CALLER()                                                                                   \
    ((struct caller){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),     \
                     *(uintptr_t *)__builtin_frame_address(0)})

struct unwind_frame {
    const uintptr_t *pc_source; /* Where pc was read. */
    uintptr_t pc;
    uintptr_t sp;
    const struct call_site *site;
};

/* What else the way outward from a frame depends on. Few frames have one. */
struct unwind_condition {
    uint32_t frame;
    enum { UNWIND_NEEDS_FP, UNWIND_NEEDS_MODULE } kind;
    uintptr_t fp;
    const uintptr_t *fp_source; /* NULL if the frame has fp from the next one inward. */
};

struct unwind_step {
    struct unwind_frame frame;
    const uintptr_t *fp_source;
};

enum unwind_end { UNWIND_COMPLETE, UNWIND_TRUNCATED, UNWIND_BROKEN };

/* One thread's state between walks. */
struct unwinder {
    struct stack_bounds bounds;
    uint32_t max_frames, capacity;
    uint32_t count, condition_count;
    enum unwind_end end;
    uintptr_t innermost_pc;              /* Stands for the place of the first return address. */
    struct unwind_step *steps;           /* Scratch, innermost first. */
    struct unwind_condition *conditions; /* In the order of their frames. */
    struct unwind_frame frames[];        /* Outermost first, then one that never matches. */
};

/* Valid until the next capture. */
struct unwind_stack {
    const struct unwind_frame *frames; /* Outermost first. */
    uint32_t count;
    uint32_t unchanged; /* So many outer frames, and `end`, are as in the previous capture. */
    enum unwind_end end;
};

size_t unwinder_bytes(uint32_t max_frames);
/* Call this on the thread that will use it. */
void unwinder_init(struct unwinder *unwinder, uint32_t max_frames, bool is_first_thread);
/* The innermost max_frames frames, from the caller's outward. */
struct unwind_stack unwind(struct unwinder *unwinder, const struct caller *caller);
