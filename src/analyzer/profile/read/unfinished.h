/* Reads the tables that the runtime writes. Private to the reader. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/profile/read/source.h"
#include "analyzer/profile/read/table.h"

/* What an account's sums said of its shape when they were copied. */
struct unfinished_shape {
    uint32_t account;  /* Its ID in the file. */
    int64_t only_size; /* 0: it has counters. */
    /* Whether its head has the blocks at the peak, and the live blocks that count otherwise. */
    bool is_saved, releases_are_saved;
    int64_t unsaved_blocks;
};

struct unfinished_shapes {
    struct table_copy counters; /* Sorted by account and kind. */
    uint32_t next_counter;
    ARRAY(struct unfinished_shape) noted;
};

/* The state of one read. The copies of the file's tables are freed at its end. */
struct unfinished {
    struct source *source;
    struct profile *profile;
    struct format_process process;
    struct table_copy points, series, readings, levels, lives;
    struct table_copy totals, lost, pools, threads, labels, frames, modules, text;
    /* The profile's ID for each account of the file. 0: left out. */
    uint32_t *account_ids;
    uint32_t file_account_count;
    struct unfinished_shapes shapes;
    bool peak_is_now;
    unsigned count_shift; /* Counts of allocations were shifted right by this, to fit. */
};

int unfinished_read(struct source *source, struct profile *profile);

/* Fills only profile->process, without its arguments, and the recorded peak. */
int unfinished_read_process(struct source *source, struct profile *profile);

/* unfinished_accounts.c: copies the accounts that are not empty, those of labels too. */
int unfinished_copy_accounts(struct unfinished *load);

/* unfinished_accounts.c: derives what the runtime does not sum. Needs threads and labels. */
int unfinished_sum_accounts(struct unfinished *load);

/* unfinished_shapes.c. The counters are copied before the accounts, to learn which have any, and
 * again after them if the process runs. Accounts come in the order of their IDs. */
int unfinished_copy_counters(struct unfinished *load);
/* `sums` are as in the file, without releases and baseline. `releases` may be NULL. */
int unfinished_note_shape(struct unfinished *load, uint32_t account, const struct format_sums *sums,
                          const struct format_releases *releases);
/* Whether the account has counted a realloc, which it may have without any sampled block. */
bool unfinished_has_reallocs(struct unfinished *load, uint32_t account);
/* Needs unfinished_sum_accounts. */
int unfinished_make_shapes(struct unfinished *load);

/* unfinished_history.c, in the order of their use. The levels and lives are converted before the
 * accounts are summed, and the points are made after that. */
int unfinished_copy_history(struct unfinished *load);
int unfinished_convert_samples(struct unfinished *load);
int unfinished_make_history(struct unfinished *load);
