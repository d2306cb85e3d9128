/* Admits threads, and folds away those that have gone.
 *
 * A thread frees and allocates even after its last destructor, so its state is only reused once the
 * kernel no longer knows it. Each admission looks at a few older threads for that. */
#pragma once

#include "runtime/tracker/state.h"

/* Once in a program's life, before any admission. Each thread that ends will call `on_exit` with
 * its state, for threads_note_exit. Returns 0 or -errno. */
int threads_prepare(void (*on_exit)(void *state));
void threads_note_exit(void *state);
void threads_init(struct thread_list *threads);

/* Gives the calling thread its state. NULL if there is no room; the gap has been noted. */
struct thread *threads_admit(struct tracker *tracker);

/* Reads the calling thread's name from the kernel. */
void threads_refresh_name(struct thread *thread);
/* The same for every running thread, at three system calls each. */
void threads_refresh_all_names(struct tracker *tracker);
/* Notes a name that the host gave to the thread with this pthread_t. */
void threads_rename(struct tracker *tracker, uintptr_t handle, const char *name);

/* NULL for a folded record. The state may pass to another thread at any time. */
static inline struct thread *threads_state(const struct tracker *tracker, uint32_t id)
{
    const struct table *states = &tracker->threads.states;
    if (id >= LOAD_ACQUIRE(states->usable))
        return NULL;
    return LOAD_ACQUIRE(*TABLE_AT(*states, struct thread *, id));
}

/* Blocks are in units of 1/FORMAT_ONE_BLOCK. */
struct thread_sums {
    int64_t live_bytes, live_blocks, allocated_bytes, allocated_blocks, temporary_blocks;
};

/* These take no lock. */
struct thread_sums threads_sums_of(const struct format_thread *record);
struct thread_sums threads_sum_all(const struct tracker *tracker);
