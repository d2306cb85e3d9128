/* Finds the frames of an analysis that patterns match. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/analysis/patterns/patterns.h"

struct matches {
    bool *locations; /* By location: whether any pattern matches it. */
    bool *patterns;  /* By pattern: whether it matches any location. */
};

/* Tries the locations for which is_tried is set, or all if that is NULL. patterns may be NULL too.
 * Returns false if there is no memory. Free the result either way. */
bool matches_find(struct matches *matches, const struct analysis *analysis,
                  const struct patterns *patterns, const bool *is_tried);
void matches_free(struct matches *matches);

/* For each node, whether its frame or that of a caller matches a pattern. The caller frees the
 * result, which is NULL if there is no memory. */
bool *matches_by_node(const struct analysis *analysis, const struct patterns *patterns);
