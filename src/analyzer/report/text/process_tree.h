/* The processes of one run, drawn as a tree in a few lines. */
#pragma once

#include "analyzer/report/text/layout.h"

struct summary_profile {
    const struct profile *profile;
    const char *path; /* As the user would type it, or NULL if the profile was not saved. */
};

/* The index of the profile with the highest peak, which the summary describes in detail. */
size_t summary_subject(const struct summary_profile *profiles, size_t count);

/* If the processes do not fit in most_lines, siblings that ran the same program share a line, and
 * then the branches with the lowest peaks are left out. Returns false if there is no memory. */
bool process_tree_write(const struct layout *layout, const struct summary_profile *profiles,
                        size_t count, size_t most_lines);
