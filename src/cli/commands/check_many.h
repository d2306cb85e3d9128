/* The part of `check` that holds each of many processes to the budgets. */
#pragma once

#include "analyzer/report/formats/verdicts.h"
#include "cli/reporting/gather.h"

/* The inputs hold the baseline's profiles, if there is one, and gain those that the result shows.
 * The result starts zeroed. Returns STATUS_DONE, or prints the error. */
int check_many(const struct arguments *arguments, const struct roster *roster,
               struct inputs *inputs, const struct budgets *budgets, struct joint_verdict *result);
