/* The one screen that `run` and `attach` end with. */
#pragma once

#include "analyzer/report/common/report.h"

struct summary_profile {
    const struct profile *profile;
    const char *path; /* As the user would type it. NULL: it was not saved. */
};

/* Says how the process ended, which lines made the peak, what is still allocated, who allocates
 * most, and what to beware of. The first profile is that of the started process. With several, it
 * draws the process tree, and gives the details of the process with the highest peak.
 *
 * Only the profile that summary_subject() picks needs names, stacks and accounts. Of the others it
 * reads `process` and `totals` alone. */
int summary_write(FILE *stream, const struct summary_profile *profiles, size_t count,
                  struct report_style style, struct error *error);

size_t summary_subject(const struct summary_profile *profiles, size_t count);
