/* Scopes for allocation assertions. Each has sums of its own, so it is exact in any mode and leaves
 * the profile's figures alone. */
#pragma once

#include "runtime/api/thread_state.h"

/* heaptally_scope_begin, once the watcher is installed. */
int scopes_begin(heaptally_scope **begun);

/* The watcher calls these from inside the tracker. */
void scopes_note_allocation(struct thread *thread, uintptr_t address, size_t bytes,
                            const struct caller *caller);
void scopes_note_free(struct thread *thread, uintptr_t address);
