/* How much the processes of a merge can have held at one time. */
#pragma once

#include "analyzer/analysis/model/analysis.h"

/* The highest sum of the peaks of processes that ran at the same time. Returns 0 unless the
 * analysis is a merge of profiles from one boot of one machine, whose clocks can be compared. */
int64_t overlap_peak_bytes(const struct analysis *analysis);
