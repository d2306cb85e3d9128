/* The table of anonymous mappings, which shared/heap/address_space.h describes. It belongs to the
 * process, not to a tracker: it is there before the start, and a child of fork inherits it.
 *
 * No lock is held across the real call. Report it afterwards, and only if it worked. By then
 * another thread may have mapped the freed addresses anew, so whoever unmaps takes a *moment*
 * beforehand, and only mappings that are older than that are removed. */
#pragma once

#include "runtime/tracker/state.h"
#include "shared/heap/address_space.h"

extern struct address_space address_space;

/* The hooks call this before the start. Without them, --mmap has nothing to record. */
void mappings_note_hooks(void);
/* Makes the table known to readers of a tracker that is starting. */
void mappings_start(struct tracker *tracker);
/* Whether the program's own calls are to be reported. */
bool mappings_are_wanted(void);

uint64_t mappings_moment(void);

/* Replaces whatever was there. */
void mappings_mapped(uintptr_t start, size_t bytes, enum mapping_owner owner,
                     const struct caller *caller);
/* Also for a file that is mapped over the range. */
void mappings_unmapped(uintptr_t start, size_t bytes, uint64_t moment);

/* A call of mremap. */
struct remapping {
    uint64_t moment;
    struct mapping old; /* What the address lay in. Its owner is 0 if that is not in the table. */
};

struct remapping mappings_remap_begin(uintptr_t old_start);
/* `old_bytes` is 0 if the old mapping stays. */
void mappings_remap_end(const struct remapping *remapping, uintptr_t old_start, size_t old_bytes,
                        uintptr_t start, size_t bytes, const struct caller *caller);
