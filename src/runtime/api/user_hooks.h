/* The functions that the user gave to heaptally_hooks_set. */
#pragma once

#include "runtime/api/thread_state.h"

/* heaptally_hooks_set, once the watcher is installed. */
int user_hooks_set(const heaptally_hooks *given);

enum user_hook { USER_HOOK_ALLOC, USER_HOOK_FREE };

/* Calls the hook if it is set and the block is recorded. The thread is outside the tracker. */
void user_hooks_call(struct thread *thread, enum user_hook hook, uintptr_t address);
