/* The figures of a single account of a profile. Stacks and shares are sums of these. */
#pragma once

#include "analyzer/analysis/model/analysis.h"

/* All figures of one of a source's accounts, without the source's sign. */
struct figures account_figures(const struct analysis_source *source, uint32_t account);
/* One figure of the account. This is much faster than account_figures(). */
int64_t account_value(const struct analysis_source *source, uint32_t account, enum measure measure);
/* Whether the account has lost blocks, growth or mappings: any measure from MEASURE_HEAP_COUNT on.
 */
bool account_has_more_than_heap(const struct analysis_source *source, uint32_t account);

/* The totals minus all stacks, whatever the filters. That is the blocks without a stack, and
 * whatever the stacks are off by: where they are estimates and the totals are exact, or where
 * several threads reported to the peak in batches. So a figure may be negative. */
struct figures analysis_figures_without_stack(const struct analysis *analysis);
