/* This folder builds an analysis from profiles. It may use analyzer/analysis/model and sites.
 *
 * These are the steps of analysis_create(), in order. Each returns false if there is no memory, and
 * leaves what it made in the analysis for analysis_destroy(). */
#pragma once

#include "analyzer/analysis/build/import.h"
#include "analyzer/analysis/model/values.h"

/* Builds the modules, locations, frames and nodes. */
bool tree_build(struct analysis *analysis, const struct analysis_options *options);
/* The part of tree_build() that matches several profiles by symbol. Each has an importer. */
bool merge_trees(struct analysis *analysis, struct importer *importers);
/* The last part of tree_build(), unless the choice is FRAMES_MIXED. */
bool languages_choose(struct analysis *analysis, enum frames_choice choice);

/* Builds the threads, labels and pools, with the figures that the profiles give for them. */
bool owners_build(struct analysis *analysis, const struct analysis_options *options);

/* Builds the stacks with their sites, the shares, and each source's columns and totals. */
bool stacks_build(struct analysis *analysis, const struct analysis_options *options);

/* Applies the filters, and joins equal stacks. */
bool stacks_select(struct analysis *analysis, const struct analysis_options *options);

/* Gives threads and labels the figures that only accounts have. */
void owners_complete(struct analysis *analysis);

/* Indexes the counters, and gives their sums to the totals, threads and labels. */
bool shapes_build(struct analysis *analysis, const struct analysis_options *options);

/* Builds the processes, once each source has its totals. */
bool processes_build(struct analysis *analysis);
