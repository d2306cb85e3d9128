/* What a report on one process says about its children. The memory of a server is mostly in its
 * workers, so an answer about the master alone would mislead. */
#pragma once

#include "analyzer/process/inspect/roster.h"
#include "shared/base/text.h"

enum { CHILDREN_REMARK_BYTES = 700 };

/* Says how many tracked descendants the process has, and which of them grow. Returns false if it
 * has none, or if they cannot be listed. */
bool children_add_remark(struct text *text, const struct roster_entry *parent);
