/* Finds where each stopped thread keeps its variables: its frames, and its thread-local storage. */
#pragma once

#include "analyzer/holders/capture/threads.h"
#include "shared/heap/glibc.h"

/* `reader` reads the frozen memory. What cannot be found stays empty, and so goes without a name.
 * This works once for each target. False if there is no memory. */
bool stacks_describe(struct capture_threads *threads, const struct target *target,
                     const struct word_reader *reader);
