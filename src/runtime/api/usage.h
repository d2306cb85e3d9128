/* The figures of the process and of threads, read without a lock. */
#pragma once

#include "heaptally.h"
#include "shared/format/figures.h"

heaptally_usage usage_from(struct profile_figures figures);

/* Ends a public function: gives the user the figures, and returns `result`. */
int usage_return(int result, heaptally_usage *usage, struct profile_figures figures);
