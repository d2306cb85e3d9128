/* The one screen that `run` and `attach` end with. */
#pragma once

#include "analyzer/report/text/losses.h"
#include "analyzer/report/text/process_tree.h"

/* Says how the process ended, which lines made the peak, what is still allocated, who allocates
 * most, and what to beware of. The first profile is that of the started process. With several, it
 * draws the process tree, and gives the details of the process with the highest peak.
 *
 * Only the profile that summary_subject() picks needs names, stacks and accounts. Of the others it
 * reads `process` and `totals` alone. `losses` is about all of them, and may be NULL. */
int summary_write(FILE *stream, const struct summary_profile *profiles, size_t count,
                  const struct losses *losses, struct report_style style, struct error *error);
