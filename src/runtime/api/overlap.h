/* Counts a block once when the program reports it and the hooks on malloc see it too.
 *
 * The block table cannot detect this: it lacks unsampled blocks, and a wrapper may report an
 * address behind a header. So from the first report on, every event takes the general path, and
 * each thread remembers its latest hooked block. A report that lies within that block is dropped.
 *
 * A reported realloc takes the old block out of the table, as it must for an allocator that is not
 * hooked. If a hook then comes for that address, the block is put back for it, and the hook counts
 * the move. */
#pragma once

#include "runtime/api/thread_state.h"

void overlap_allocated(struct tracker *tracker, void *block, size_t bytes,
                       const struct caller *caller);

/* `outer` keeps the move of a report that encloses this one. */
void overlap_move_begin(struct tracker *tracker, void *block, struct move *move,
                        struct move *outer);
void overlap_move_end(struct move *move, const struct move *outer, void *block, size_t bytes,
                      const struct caller *caller);

/* The watcher calls these. The first returns true if the block was put back, in which case the
 * user's free hook has already been called for it. */
bool overlap_note_releasing(struct thread *thread, uintptr_t address);
void overlap_note_acquired(struct thread *thread, uintptr_t address, size_t bytes);
