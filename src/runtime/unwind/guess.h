/* Steps through a frame that has no unwind data, such as a JIT compiler's, by assuming that it
 * keeps a frame pointer: that register then points to the caller's frame pointer and the return
 * address.
 *
 * Code that keeps none may hold anything in the register. So the step stays within the bounds of
 * the stack like any other, and a return address that has never been seen must prove itself before
 * it gets a record. Otherwise the program's data would pass for frames, without limit. */
#pragma once

#include "runtime/unwind/step.h"

/* As step_outward, for a site whose rule is guessed. */
bool guess_step(struct stack_reach *reach, const struct call_site *site, struct position *position);

/* Whether the position that a guessed step from `callee` has reached is a real frame. It is if the
 * frame pointers lead from there into the body of a function that has unwind data. */
bool guess_is_confirmed(struct stack_reach *reach, const struct call_site *callee,
                        struct position position);

/* Where the frame record may lie anywhere in its frame, a guessed step gives only a lower bound for
 * the caller's stack pointer. If the caller's rule needs that register, this works it out from the
 * place of the caller's own record, and returns true. */
bool guess_caller_sp(struct position *position);
