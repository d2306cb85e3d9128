/* Keeps the kernel's figures for the process in the profile, so that memory which heaptally did not
 * see shows up, also after a kill. See struct format_resident. */
#pragma once

#include "runtime/tracker/state.h"

/* Takes the first reading. What a fork or an attach finds resident is not held against the heap. */
void resident_start(struct tracker *tracker);

/* Measures what heaptally itself keeps resident, and stores the figure in the file. */
uint64_t resident_measure_own_bytes(struct tracker *tracker);

/* Takes a reading, and returns the resident size or 0. The caller has blocked signals. */
int64_t resident_read(struct tracker *tracker);

/* Asks the kernel for the resident size, without recording it. Returns 0 if it cannot be read. */
int64_t resident_current_bytes(void);

/* For the hooks of mmap, munmap and sbrk. They take readings too, because a program with an
 * allocator of its own hardly calls malloc. `return_address` tells which module took the memory. */
void resident_after_mapping(uintptr_t return_address, size_t bytes);
void resident_before_unmapping(size_t bytes);
/* The same for the tracked allocator's own calls. */
void resident_after_allocator_mapping(int64_t change_bytes);
/* The program has moved the break itself, so this part of it is not the allocator's. */
void resident_after_sbrk(uintptr_t return_address, intptr_t change_bytes);
