/* Turns a captured stack into its node in the file, adding what is new. */
#pragma once

#include "runtime/tracker/state.h"
#include "runtime/unwind/memo.h"

/* NULL if there is no memory. */
struct stack_cache *stacks_new_cache(struct tracker *tracker);
/* Call this on the thread that will use the cache. */
void stacks_reset_cache(const struct tracker *tracker, struct stack_cache *cache,
                        bool is_first_thread);

/* The branch of the caller's stack, whose value is its node. NULL if there is no room. */
struct branch *stacks_capture(struct thread *thread, const struct caller *caller);

/* The account that stacks_remember was given for the caller's stack, or 0. */
static ALWAYS_INLINE uint32_t stacks_recall(const struct caller *caller)
{
    struct unwinder *unwinder = this_thread.unwinder;
    return memo_find(unwinder->memo, unwinder, caller);
}

/* Call this after stacks_recall has failed and stacks_capture has run, for the same caller. */
void stacks_remember(struct thread *thread, const struct caller *caller, uint32_t account);
