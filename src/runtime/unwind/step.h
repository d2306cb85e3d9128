/* One step outward, by any rule and on any stack. unwind.c has a quicker way for the usual frame.
 */
#pragma once

#include "runtime/unwind/bounds.h"
#include "runtime/unwind/call_site.h"

/* The registers of the frame that a walk has reached, and the places where pc and fp were read. */
struct position {
    const uintptr_t *pc_source, *fp_source;
    uintptr_t pc, sp;
    uintptr_t readable_end;  /* See bounds_allow. */
    uintptr_t link_register; /* Known only in a frame that a signal interrupted. */
};

/* False if there is no caller, or none that can be found. */
bool step_outward(struct stack_reach *reach, const struct rule *rule, struct position *position);
