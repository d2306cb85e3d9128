#include "shared/format/resident.h"

#include <sys/param.h>

enum { USUAL_STACK_BYTES = 8 << 20 };

/* In the process, other threads add to some fields meanwhile, and copy all of them. */
#define READ(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define WRITE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

void resident_add_reading(struct format_resident *resident, const struct memory_status *status,
                          int64_t heap_peak_bytes)
{
    int64_t anonymous_bytes = status->anonymous_bytes - READ(resident->excluded_bytes);
    /* The span is found from a sample of the blocks, and can miss a small heap altogether. */
    int64_t unseen_bytes = anonymous_bytes - MAX(READ(resident->heap_span_bytes), heap_peak_bytes);
    /* The span also misses parts of a sparse heap. What the allocator has taken is an upper bound,
     * but a loose one, so it cannot explain away what is known to lie elsewhere. */
    unseen_bytes = MIN(unseen_bytes, MAX(anonymous_bytes - READ(resident->allocator_bytes),
                                         READ(resident->elsewhere_bytes)));
    int64_t peak_bytes = MAX(status->peak_resident_bytes, status->resident_bytes);
    WRITE(resident->last_bytes, status->resident_bytes);
    WRITE(resident->peak_bytes, MAX(READ(resident->peak_bytes), peak_bytes));
    if (status->anonymous_bytes)
        WRITE(resident->anonymous_peak_bytes,
              MAX(READ(resident->anonymous_peak_bytes), MAX(anonymous_bytes, 1)));
    if (unseen_bytes > READ(resident->unseen_bytes)) {
        WRITE(resident->unseen_bytes, unseen_bytes);
        WRITE(resident->stack_bytes,
              status->stack_bytes + MAX(status->thread_count - 1, 0) * USUAL_STACK_BYTES);
    }
}
