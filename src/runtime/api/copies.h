/* One tracker in a process, however many copies of the library it has loaded.
 *
 * A copy may be linked into any module with all its names hidden, so each carries an ELF note that
 * leads to its `struct copy`. The first that is asked elects one for good: the first copy with
 * hooks in load order, whose malloc is the one in use, or else the first of all. */
#pragma once

#include <stdbool.h>

/* Starts the hooks, and with them the tracker. NULL in a copy that has none. */
extern __attribute__((visibility("hidden"))) void (*copies_start_hooks)(void);

/* Takes the lock of dl_iterate_phdr the first time. */
bool copies_is_elected(void);
