/* What each account holds at a reading of the history, in at most FORMAT_MOST_LEVELS records.
 *
 * If more accounts hold something, those with at least a *step* are kept, and each smaller one with
 * the chance bytes / step. Neighbours compete for one place (pivotal sampling), so a site that is
 * spread over many small accounts gets nearly its due number of places.
 *
 * Only the thread that takes a reading calls these functions. */
#pragma once

#include "runtime/tracker/state.h"

/* Sets the reading's first_level, level_count and step_bytes. */
void levels_take(struct tracker *tracker, struct format_reading *reading);

/* For a reading that is no longer published. */
void levels_release(struct history *history, const struct format_reading *reading);
