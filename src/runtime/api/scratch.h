/* Memory for snapshots, scopes and pools. Unlike that of runtime/os/memory.h, it can be freed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Zeroed. NULL if there is no memory. */
void *scratch_allocate(size_t bytes);
/* Keeps the contents. On failure returns NULL, and the old memory stays. `old` may be NULL. */
void *scratch_grow(void *old, size_t bytes);
/* NULL is ignored. */
void scratch_free(void *memory);

/* The size of all scratch memory that is allocated now. */
uint64_t scratch_bytes(void);
