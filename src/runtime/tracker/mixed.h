/* Stacks that have Python frames between their native ones. Where an interpreter is followed, these
 * functions stand in for those of stacks.h.
 *
 * Equal native stacks do not mean equal Python stacks, nor the other way round. So the two halves
 * are recognized apart: the native one by a memo, and the Python one by comparing it with the
 * thread's previous one. Only a pair that the thread has not had lately is merged. */
#pragma once

#include "runtime/python/interpreter.h"
#include "runtime/tracker/state.h"

static ALWAYS_INLINE bool mixed_is_needed(void)
{
    return UNLIKELY(LOAD_ACQUIRE(python.is_followed));
}

/* The branch of the caller's stack. NULL if there is no room. */
struct branch *mixed_capture(struct thread *thread, const struct caller *caller);

/* The thread's account for the caller's stack and the current label. 0 if there is no room. */
uint32_t mixed_find_account(struct thread *thread, const struct caller *caller);

/* Prepares the memory of a thread that has ended for the next one. */
void mixed_reset(struct mixed_cache *cache);
