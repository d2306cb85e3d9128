/* The maximum of a stack or a label that many threads share.
 *
 * An account tells its total only of whole steps, so a thousand threads that each hold half a step
 * would go unnoticed. In a process with many threads, the parts below a step are therefore added up
 * every few milliseconds, and raise the totals' maxima. */
#pragma once

#include "runtime/tracker/state.h"

void maxima_update_if_due(struct tracker *tracker, uint64_t now_ns);
