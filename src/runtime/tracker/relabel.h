/* Gives live blocks a new owner, while other threads go on allocating and freeing. */
#pragma once

#include "runtime/tracker/state.h"

struct relabeler {
    /* Changes the owner and returns true, if that owner's blocks are to get a new one. */
    bool (*choose)(struct tracker *tracker, struct block_owner *owner);
    /* Called once the table has the new owner. `block` still has the old one, whose sums no free of
     * this block will change any more. */
    void (*note_changed)(struct tracker *tracker, struct block block, struct block_owner new_owner);
};

/* Walks about this many words of the block table from the cursor, which starts zeroed and wraps
 * around. A block that moves meanwhile may be missed until the next round. Only one thread at a
 * time may call this. */
void relabel_some(struct tracker *tracker, const struct relabeler *relabeler,
                  struct relabel_cursor *cursor, int64_t words);
