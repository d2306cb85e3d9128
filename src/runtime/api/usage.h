/* The figures of the process and of threads, read without a lock. */
#pragma once

#include "heaptally.h"
#include "shared/format/format.h"

/* Figures as the file keeps them: they may be a little below 0, and blocks are fixed-point. */
struct figures {
    int64_t live_bytes, live_blocks, peak_bytes, allocated_bytes, allocated_blocks;
};

/* Sums all but the peaks, of which it keeps the greater. */
void figures_add(struct figures *sum, struct figures part);
struct figures figures_of_thread(const struct format_thread *record);
struct figures figures_of_account(const struct format_sums *sums);

heaptally_usage usage_from(struct figures figures);

/* Ends a public function: gives the user the figures, and returns `result`. */
int usage_return(int result, heaptally_usage *usage, struct figures figures);
