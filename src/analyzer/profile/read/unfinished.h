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
