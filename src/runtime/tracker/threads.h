/* Registers threads, and finds those that have ended.
 *
 * A thread frees and allocates even after its last destructor, so its state is only reused once the
 * kernel no longer knows the thread. Each registration checks a few older threads for that. */
#pragma once

#include "runtime/tracker/thread_records.h"

/* Call this once, before any thread is registered. Each thread that ends will call `on_exit` with
 * its state, which must be passed on to threads_note_exit. Returns 0 or -errno. */
int threads_prepare(void (*on_exit)(void *state));
void threads_note_exit(void *state);
void threads_init(struct thread_list *threads);

/* Gives the calling thread its state. NULL if there is no room; the gap has been noted. */
struct thread *threads_register(struct tracker *tracker);

/* Notes a name that the host gave to the thread with this pthread_t. */
void threads_rename(struct tracker *tracker, uintptr_t handle, const char *name);
