/* The warning for a process whose Python frames are missing. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "shared/base/text.h"

bool python_has_problem(const struct profile *profile);
void python_add_problem(struct text *text, const struct profile *profile);

/* Says which objects may be charged to the line that had their memory first. NULL without Python.
 */
const char *python_reuse_remark(const struct profile *profile);
