/* The plumbing of Node, the JVM and Go: their own code between the user's function and malloc. */
#pragma once

#include "analyzer/analysis/model/analysis.h"

/* Sets `library` and `plumbing` in such locations. */
void engines_mark(struct analysis *analysis);
