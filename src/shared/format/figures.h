/* The figures that follow from a profile's records. The reader and the runtime's snapshots both
 * derive them here, so that they agree. A record may be one that threads are still writing. */
#pragma once

#include "shared/format/format.h"

#include <stdbool.h>

/* Bytes are whole. Blocks are in units of 1/FORMAT_ONE_BLOCK, so that estimates round only once. */
struct profile_figures {
    int64_t live_bytes;
    int64_t live_blocks;
    int64_t bytes_at_peak;
    int64_t max_bytes; /* The highest live_bytes of this stack, thread, label or process. */
    int64_t allocated_bytes;
    int64_t allocated_blocks;
    int64_t temporary_blocks;
};

/* These two leave the figures unclamped, so that a sum over threads is exact. The first counts from
 * the start of the recording, and the second from the latest reset. */
struct profile_figures figures_of_thread_ever(const struct format_thread *record);
struct profile_figures figures_of_thread(const struct format_thread *record);

/* Makes a copy of an account's sums count from the latest reset. */
void format_subtract_baseline(struct format_sums *sums, const struct format_baseline *baseline);
/* The sums must include the account's releases and baseline. `peak_number` is the process's. */
struct profile_figures figures_of_account(const struct format_sums *sums, uint64_t peak_number);
struct profile_figures figures_of_pool(const struct format_pool *record);

/* Maxima do not add up: the sum gets the greater, which is a lower bound. */
void profile_add_figures(struct profile_figures *sum, const struct profile_figures *part);
bool figures_are_empty(const struct profile_figures *figures);

/* Applies figure_clamp to the live figures, and raises the maximum to the live bytes. */
void figures_clamp(struct profile_figures *figures);
/* Clamps the sum over all threads, whose max_bytes is the recorded peak. Threads report to the
 * peak in batches, so the present can be above it. Returns true if the present is the peak. */
bool figures_clamp_totals(struct profile_figures *totals);

/* A live figure can be seen a little below 0 while events are in flight. A figure far below 0 is
 * damage, and stays for validation to find. */
static inline int64_t figure_clamp(int64_t live)
{
    return live < 0 && live > -((int64_t)1 << 44) ? 0 : live;
}

/* The sum and the difference wrap where a file's figures are absurd; validation refuses those. */
static inline int64_t figure_add(int64_t first, int64_t second)
{
    return (int64_t)((uint64_t)first + (uint64_t)second);
}

static inline int64_t figure_subtract(int64_t first, int64_t second)
{
    return (int64_t)((uint64_t)first - (uint64_t)second);
}

static inline void figure_raise(int64_t *maximum, int64_t value)
{
    if (*maximum < value)
        *maximum = value;
}

/* Whole blocks in fixed point. A count that does not fit becomes one that validation refuses. */
static inline int64_t figure_of_blocks(int64_t whole_blocks)
{
    int64_t blocks;
    return __builtin_mul_overflow(whole_blocks, FORMAT_ONE_BLOCK, &blocks) ? INT64_MAX : blocks;
}
