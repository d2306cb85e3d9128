/* What the reports say about memory that heaptally did not see: the amount, the likely cause and
 * the way out. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "shared/base/text.h"

/* The gaps that unseen_add_gap explains. */
enum { UNSEEN_GAPS = FORMAT_GAPS_OF_BYPASS | FORMAT_GAP_EXEC };

/* For a profile with one of those gaps: "app (pid 7) has jemalloc built in, ..." */
void unseen_add_gap(struct text *text, const struct profile *profile);

/* For a profile where profile_has_much_unseen holds: "200 MiB of the resident memory of ..." */
void unseen_add_amount(struct text *text, const struct profile *profile);

/* The sums over the profiles, and in a diff the change. Unknown if any profile lacks the figure. */
struct unseen_totals {
    int64_t peak_resident_bytes, unseen_bytes;
    bool has_peak_resident, has_unseen;
};

struct unseen_totals unseen_totals_of(const struct analysis_source *sources, uint32_t count);
