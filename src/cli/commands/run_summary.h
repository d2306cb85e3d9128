/* What `run` prints once its command has ended. */
#pragma once

#include "analyzer/process/launch/run_profiles.h"
#include "analyzer/report/text/losses.h"

/* Prints the summary, and names the processes that are still running. */
void run_summary_print(const struct run_profiles *profiles, const struct losses *losses,
                       bool are_discarded);
