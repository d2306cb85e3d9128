/* Finds the innermost location of a stack that is not plumbing, and walks no node twice. */
#pragma once

#include "analyzer/analysis/model/analysis.h"

struct site_finder {
    const struct format_node *nodes;
    uint32_t *of_frame; /* The frame's innermost location that is not plumbing, or 0. */
    uint32_t *of_node;  /* Cached results, for the nodes whose frame is all plumbing. */
};

/* False if there is no memory. Close it either way. */
bool site_finder_open(struct site_finder *finder, const struct analysis *analysis);
void site_finder_close(struct site_finder *finder);

/* 0 if the stack is all plumbing. */
uint32_t site_finder_location(const struct site_finder *finder, uint32_t node);
