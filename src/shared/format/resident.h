/* Compares the kernel's figures with what the heap explains. The runtime does this now and then,
 * and so does a command that watches the process from outside. */
#pragma once

#include "shared/base/memory_status.h"
#include "shared/format/format.h"

/* Enters one reading into `resident`. `heap_peak_bytes` is the most that has been live. */
void resident_add_reading(struct format_resident *resident, const struct memory_status *status,
                          int64_t heap_peak_bytes);
