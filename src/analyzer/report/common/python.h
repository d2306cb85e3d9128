/* The warning for a process whose Python frames are missing. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "shared/base/text.h"

bool python_has_problem(const struct profile *profile);
void python_add_problem(struct text *text, const struct profile *profile);
