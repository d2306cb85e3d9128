/* --warn-every: logs a thread and its stack each time it has grown by another step. */
#pragma once

#include "runtime/tracker/state.h"

void growth_warning_log(struct thread *thread, int64_t live_bytes, const struct caller *caller);
