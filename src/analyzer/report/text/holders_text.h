/* The tree of a scan as text. */
#pragma once

#include "analyzer/analysis/queries/holder_tree.h"
#include "analyzer/report/text/layout.h"

/* Each writes a title and its rows. With a limit, it shows that many rows under each, and further
 * down only those that matter. */
void holders_text_write_held(const struct layout *layout, const struct holder_tree *tree,
                             size_t limit);
void holders_text_write_lost(const struct layout *layout, const struct holder_tree *tree,
                             size_t limit);
