/* Writes a module into the file, the first time that a stack passes through it. */
#pragma once

#include "runtime/tracker/state.h"

/* The ID of the site's module. 0 if the site is in none, or if there is no room. */
uint32_t modules_record(struct tracker *tracker, const struct call_site *site);

/* The record of the module whose code is at this address, or NULL. The thread must be marked busy.
 */
struct format_module *modules_record_at(struct tracker *tracker, uintptr_t address);

/* Sets a flag of the module at this address, in this profile and in those of later forks. Only one
 * thread may call this at a time. */
void modules_mark(const void *address, enum format_module_flag flag);

/* The same for this profile alone, from any thread. */
void modules_mark_here(struct tracker *tracker, const void *address, enum format_module_flag flag);

/* Records the executable and the marked modules in a new profile. */
void modules_start(struct tracker *tracker);
