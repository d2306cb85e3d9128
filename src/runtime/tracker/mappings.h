/* Records the calls that map and unmap anonymous memory.
 *
 * No lock is held across the real call. Report it afterwards, and only if it worked. By then
 * another thread may have mapped the freed addresses again. So a thread that unmaps first reads a
 * serial number with mappings_moment, and only the mappings that existed then are removed. */
#pragma once

#include "runtime/tracker/mapping_list.h"

uint64_t mappings_moment(void);

/* The new mapping replaces any that overlapped it. */
void mappings_mapped(uintptr_t start, size_t bytes, enum mapping_owner owner,
                     const struct caller *caller);
/* Call this also when a file is mapped over the range. */
void mappings_unmapped(uintptr_t start, size_t bytes, uint64_t moment);

/* A call of mremap. */
struct remapping {
    uint64_t moment;
    struct mapping old; /* The mapping that held the address. Its owner is 0 if none is known. */
};

struct remapping mappings_remap_begin(uintptr_t old_start);
/* `old_bytes` is 0 if the old mapping stays. */
void mappings_remap_end(const struct remapping *remapping, uintptr_t old_start, size_t old_bytes,
                        uintptr_t start, size_t bytes, const struct caller *caller);
