/* The processes of one run, drawn as a tree in a few lines. */
#pragma once

#include "analyzer/report/text/layout.h"
#include "analyzer/report/text/summary.h"

/* Where they do not fit, siblings that ran the same program share a line, and then the branches
 * with the lowest peaks are left out. False if there is no memory. */
bool process_tree_write(const struct layout *layout, const struct summary_profile *profiles,
                        size_t count, size_t most_lines);
