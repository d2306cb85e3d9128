/* The unwinder: captures the calling thread's stack from .eh_frame, without locks or changes to the
 * stack. This folder may use runtime/loader and runtime/os.
 *
 * Successive stacks of a thread mostly share their outer frames. So a capture walks outward only
 * until it meets a frame of the previous stack whose checks (see check.h) all pass, and joins the
 * previous stack there. memo.h recognizes whole stacks, with no walk at all. */
#pragma once

#include "runtime/unwind/bounds.h"
#include "runtime/unwind/call_site.h"
#include "runtime/unwind/check.h"

/* The registers of a function at the moment that a call of its own returns. */
struct caller {
    uintptr_t pc, sp, fp;
};

/* The caller of the function in which this is written. */
#define CALLER()                                                                                   \
    ((struct caller){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),     \
                     *(uintptr_t *)__builtin_frame_address(0)})

struct unwind_frame {
    uintptr_t sp;
    const struct call_site *site;
    struct word_check *checks; /* Of the way from this frame to the end of the stack. */
    /* The one among them that reads the frame pointer which this frame has, or NULL. */
    struct word_check *fp_check;
};

/* A frame as a walk finds it. */
struct unwind_step {
    uintptr_t sp;
    const struct call_site *site;
    const uintptr_t *fp_source; /* Where the frame's frame pointer was found. */
    struct word_check way_out;  /* The return address that leads to its caller. */
};

enum unwind_end { UNWIND_COMPLETE, UNWIND_TRUNCATED, UNWIND_BROKEN };

/* One thread's state between captures. */
struct unwinder {
    uintptr_t innermost_fp;  /* The caller's register, where a check can read it. */
    struct stack_memo *memo; /* Its owner may give the unwinder one. */
    uint64_t walk_count;
    uint64_t generation; /* The loader's, at the previous capture. */
    struct stack_bounds bounds;
    uint32_t max_frames, count;
    enum unwind_end end;
    bool is_checkable; /* The checks of the previous stack can pass. */
    /* The previous stack, and the one before, pass through code that may be replaced unnoticed. */
    bool has_unconfirmed_code, had_unconfirmed_code;
    bool has_probed; /* The previous walk had to ask the kernel what is readable. */
    struct unwind_step *steps, *last_step;     /* Scratch, innermost first. */
    const struct unwind_step *roomy_steps_end; /* Fewer steps can join any previous frame. */
    struct word_check *last_check;             /* Ends the checks, which grow downward from it. */
    /* The previous stack, outermost first, after a frame that stops every search. */
    struct unwind_frame frames[];
};

/* Valid until the next capture. */
struct unwind_stack {
    const struct unwind_frame *frames; /* Outermost first. */
    uint32_t count;
    uint32_t unchanged; /* So many outer frames, and `end`, are as in the previous capture. */
    enum unwind_end end;
};

size_t unwinder_bytes(uint32_t max_frames);
/* Call this on the thread that will use the unwinder. */
void unwinder_init(struct unwinder *unwinder, uint32_t max_frames, bool is_first_thread);
/* The innermost max_frames frames, from the caller's outward. */
struct unwind_stack unwind(struct unwinder *unwinder, const struct caller *caller);
