/* run --holders-at: asks `heaptally run` to scan this process once its live heap has passed a size.
 */
#pragma once

#include "runtime/tracker/state.h"

/* Call it after an allocation is in the table. The first call that finds the size passed waits
 * until the scan has taken its copy of the process. */
void scan_request_if_due(const struct tracker *tracker);
