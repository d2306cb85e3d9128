/* The names and sums in the threads' records. None of these functions takes a lock. */
#pragma once

#include "runtime/tracker/state.h"
#include "shared/format/figures.h"

void threads_set_name(struct format_thread *record, const char *name);
/* Reads the calling thread's name from the kernel. */
void threads_refresh_name(struct thread *thread);
/* Reads the name of every running thread, at three system calls each. */
void threads_refresh_all_names(struct tracker *tracker);

/* The process's figures since the start of the recording, whatever was reset. */
struct profile_figures threads_sum_all(const struct tracker *tracker);

/* Returns NULL for a folded record. A new thread may reuse the state at any time. */
static inline struct thread *threads_state(const struct tracker *tracker, uint32_t id)
{
    const struct table *states = &tracker->threads.states;
    if (id >= LOAD_ACQUIRE(states->usable))
        return NULL;
    return LOAD_ACQUIRE(*TABLE_AT(*states, struct thread *, id));
}
