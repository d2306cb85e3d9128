/* What `run` prints once its command has ended. */
#pragma once

#include "analyzer/process/launch/executable.h"
#include "analyzer/process/launch/run_profiles.h"

/* Prints the summary, and names the processes that are still running. */
void run_summary_print(const struct run_profiles *profiles, bool are_discarded);

/* Warns if the started process was not tracked to its end, and says why. */
void run_summary_explain_coverage(const char *command, const struct executable *executable,
                                  enum coverage coverage);
