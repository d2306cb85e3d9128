/* A bounded random sample of blocks, each with the times of its allocation and its free.
 *
 * Where stacks are sampled, every sample gets a life. Exact mode draws blocks for the purpose, as
 * finely as it can afford, and takes every large one. Either way such a block takes the general
 * path, and its entry in the block table names its life.
 *
 * When the table is full, a hand goes round it to find room. It lets each life stay with a
 * probability that follows the life's importance, and multiplies the life's keep_chance by that
 * probability. So sums that divide by the chance stay unbiased, however often a life is visited.
 *
 * Nothing here takes a lock. */
#pragma once

#include "runtime/tracker/state.h"

void lives_init(struct lives *lives);
/* Sets the interval at which the thread starts to sample, in any mode. */
void lives_init_thread(struct thread *thread);

/* For exact mode, in place of sampler_draw. Returns the interval at which the block was drawn, or
 * else 0. A large block is certain, as at an interval of one byte. */
uint64_t lives_draw(struct thread *thread, uint64_t bytes);

/* Returns the ID of a life for a new block, or 0. `interval` comes from lives_draw, and is 1 in the
 * other modes. Call it before the sums change, and not in a nested event. */
uint32_t lives_begin(struct thread *thread, uintptr_t address, const struct block *block,
                     uint64_t interval);

/* These two take a block whose entry names a life, and allow for a life that has been dropped. */
void lives_end(struct tracker *tracker, uintptr_t address, const struct block *block,
               bool is_nested);
/* For --realloc origin, under which a block stays the same one. */
void lives_resize(struct tracker *tracker, uintptr_t old_address, uintptr_t address,
                  const struct block *block);
