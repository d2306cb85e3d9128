/* The figures of one profile by site, from a single pass over its accounts.
 *
 * rows_select() gives the same rows, but it needs stacks and several passes for each view, and a
 * profile may have millions of accounts. The summary after a run and each scrape of `serve` need
 * only sites, and their time counts in the cost of profiling. */
#pragma once

#include "analyzer/analysis/queries/rows.h"
#include "analyzer/util/array.h"

struct site_sums {
    struct analysis *analysis; /* Has the names, totals, threads and labels, but no stacks. */
    ARRAY(struct site_sum) sites;
};

/* The filters of the options do not apply. A failure leaves nothing to free. */
int site_sums_create(const struct profile *profile, const struct analysis_options *options,
                     struct site_sums *sums, struct error *error);
void site_sums_free(struct site_sums *sums);

/* Follows the query's view, limit and keep_zeros. The view is neither VIEW_MAX nor VIEW_GROWTH,
 * which need stacks. Each row has its subject, figures and is_kept. */
int site_sums_rank(const struct site_sums *sums, const struct rows_query *query, struct rows *rows,
                   struct error *error);
