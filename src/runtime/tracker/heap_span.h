/* Measures the *span* of the heap: the address space in which tracked blocks have ever been. The
 * allocator's headers, its free space and what it keeps after a free all lie there, whichever
 * allocator it is. Resident anonymous memory beyond the span is memory that heaptally did not see.
 *
 * The span is a bitmap with one bit for each 256 KiB. Only the blocks that take the general path
 * are entered, which is about one in each sampling interval, so the gaps between close entries are
 * filled in. Bits are never cleared, which errs towards explaining too much. */
#pragma once

#include "runtime/tracker/state.h"

/* Takes no lock and makes no system call. */
void heap_span_add(struct tracker *tracker, uintptr_t address, size_t bytes);
