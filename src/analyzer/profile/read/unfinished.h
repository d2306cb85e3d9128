/* Reads the tables that the runtime writes. Private to the reader. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/profile/read/source.h"
#include "analyzer/profile/read/table.h"

/* The state of one read. The copies of the file's tables are freed at its end. */
struct unfinished {
    struct source *source;
    struct profile *profile;
    struct format_process process;
    struct table_copy points, series, totals, lost, pools, threads, labels, frames, modules, text;
    /* The profile's ID for each account of the file, if there are lost blocks. 0: left out. */
    uint32_t *account_ids;
    uint32_t file_account_count;
    unsigned count_shift; /* Counts of allocations were shifted right by this, to fit. */
};

int unfinished_read(struct source *source, struct profile *profile);

/* Fills only profile->process, without its arguments, and the recorded peak. */
int unfinished_read_process(struct source *source, struct profile *profile);

/* unfinished_accounts.c: copies the accounts that are not empty, those of labels too. */
int unfinished_copy_accounts(struct unfinished *load);

/* unfinished_accounts.c: derives what the runtime does not sum. Needs threads and labels. */
int unfinished_sum_accounts(struct unfinished *load);

/* unfinished_history.c */
int unfinished_copy_points(struct unfinished *load);
int unfinished_make_history(struct unfinished *load);

/* A live figure can be seen a little below 0 while events are in flight. Far below is damage, and
 * stays for validation to find. */
static inline int64_t unfinished_clamp(int64_t live)
{
    return live < 0 && live > -((int64_t)1 << 44) ? 0 : live;
}

/* Wraps where the file's figures are absurd; validation refuses those. */
static inline int64_t unfinished_add(int64_t first, int64_t second)
{
    return (int64_t)((uint64_t)first + (uint64_t)second);
}

static inline int64_t unfinished_subtract(int64_t first, int64_t second)
{
    return (int64_t)((uint64_t)first - (uint64_t)second);
}

static inline void unfinished_raise(int64_t *maximum, int64_t value)
{
    if (*maximum < value)
        *maximum = value;
}
