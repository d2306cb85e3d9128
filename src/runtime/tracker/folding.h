/* Folds dead threads into one record for each name, so that memory follows the stacks and the live
 * blocks, not the number of threads that there have been.
 *
 * A block's entry names its thread or its account, so a dead thread's records can be reused only
 * when none of its blocks is live. The first dead threads with live blocks simply keep their
 * records. The blocks of later ones are handed over to the folded record, by a walk of the block
 * table that advances a little whenever a thread is registered.
 *
 * Both functions need threads.lock. A folded thread's state goes to the list threads.unused. */
#pragma once

#include "runtime/tracker/state.h"

/* Folds a dead thread now, or decides what becomes of its live blocks. */
void folding_note_death(struct thread *thread);

/* Does a bounded amount of the work that is left. */
void folding_continue(struct tracker *tracker);
