/* Captures the calling thread's stack, without frame pointers, locks or changes to the stack.
 *
 * Successive stacks of a thread mostly share their outer frames. So a walk goes outward only until
 * it meets a frame of the previous stack. It then compares the words that the previous walk read
 * beyond that frame: if none has changed, walking on would give the same frames. Those loads do not
 * depend on each other, and cost a small part of a step. */
#pragma once

#include "unwind/bounds.h"
#include "unwind/call_site.h"

/* The registers of a function at the moment that a call of its own returns. */
struct caller {
    uintptr_t pc, sp, fp;
};

/* The caller of the function in which this is written. */
#define CALLER()                                                                                   \
    ((struct caller){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),     \
                     *(uintptr_t *)__builtin_frame_address(0)})

struct unwind_frame {
    struct caller registers;
    /* Where pc and fp were read. Where fp was not, or does not matter, this points at the copy. */
    const uintptr_t *pc_source, *fp_source;
    const struct call_site *site;
    bool needs_fp; /* The way outward from here depends on fp. */
    /* One more than the index of the nearest frame, here or outward, at which the stack enters a
     * module that may be unloaded; 0 if there is none. */
    uint32_t unloadable;
};

enum unwind_end { UNWIND_COMPLETE, UNWIND_TRUNCATED, UNWIND_BROKEN };

/* One thread's state between walks. */
struct unwinder {
    struct stack_bounds bounds;
    uint32_t max_frames, capacity;
    uint32_t count;
    uint32_t
        joinable; /* Of the outermost frames; beyond them lies a step that cannot be checked. */
    enum unwind_end end;
    struct unwind_frame *walked;  /* Scratch, innermost first. */
    struct unwind_frame frames[]; /* Outermost first. */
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
