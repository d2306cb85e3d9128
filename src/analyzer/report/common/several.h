/* What reports say about several processes together. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/report/common/quantity.h"
#include "shared/base/text.h"

/* "1 process", "1,200 ended processes". The adjective is empty or ends in a space. */
struct quantity several_counted(size_t count, const char *adjective);

/* Of the processes that were set apart: see profile/model/ended.h. */
struct ended_totals {
    uint32_t count;
    int64_t held_bytes; /* In a diff, the new ones' less the old ones'. */
};

struct ended_totals ended_totals_of(const struct analysis_source *sources, uint32_t count);

/* Says which processes the lost view of a merge lacks. Returns false if it lacks none. */
bool several_add_missing_scans(struct text *text, const struct analysis *analysis);

/* What the live figures of a merge with ended processes mean, or NULL. */
const char *several_remark_on_live(const struct analysis *analysis, unsigned view_mask);
