/* Enters a block into the table and the sums, and takes it out again.
 *
 * Exact mode's usual block, one with a stack and no label, is handled inline, and so is the free of
 * another thread's unsampled block. The functions that say "any" handle every block in every mode.
 */
#pragma once

#include "runtime/tracker/accounts.h"
#include "runtime/tracker/controls.h"
#include "runtime/tracker/fast.h"
#include "runtime/tracker/stacks.h"
#include "runtime/tracker/upkeep.h"

enum { TICK_CHECK_BYTES = 256 << 10 };

/* One call into the tracker. A nested event comes from a signal handler that interrupted another
 * event. It is counted, but it must not touch the sampler, the stack cache or the peak, and so its
 * block gets no stack. */
struct event {
    struct thread *thread; /* NULL: nothing is recorded. */
    bool is_nested;
};

void charge_any_allocation(struct event event, uintptr_t address, size_t bytes,
                           const struct caller *caller, enum known_address known);
/* The caller has already removed the block from the table. */
void charge_any_free(struct event event, uintptr_t address, struct block block);
/* --realloc origin: the block keeps its account and its chance of having been sampled. */
void charge_resize(struct event event, const struct move *move, uintptr_t address, size_t bytes,
                   const struct caller *caller, enum known_address known);

/* Moves the sums of a live block from a dead thread to a folded one. */
void charge_transfer(struct tracker *tracker, struct block block, struct block_owner new_owner);

/* Deals with an insertion that failed. Returns whether the block is in the table after all. */
bool charge_insert_again(struct event event, uintptr_t address, struct block block,
                         enum blocks_result result, enum known_address known);

/* The block count changes last: once it is 0, a dead thread may be folded. */
static ALWAYS_INLINE void charge_remote_free(struct thread *thread, uint32_t owner, int64_t bytes,
                                             int64_t blocks)
{
    struct format_thread *record = tracker_thread(thread->tracker, owner);
    FETCH_ADD(record->remote_freed_bytes, bytes);
    FETCH_ADD(record->remote_freed_blocks, blocks);
    peak_note_remote_free(thread, bytes);
}

static ALWAYS_INLINE bool charge_insert(struct event event, uintptr_t address, struct block block,
                                        enum known_address known)
{
    enum blocks_result result = blocks_insert(event.thread, address, block);
    return LIKELY(result == BLOCKS_DONE) ||
           charge_insert_again(event, address, BLOCK_COPY(block), result, known);
}

static ALWAYS_INLINE uint32_t charge_account_for(struct thread *thread, uint64_t bytes,
                                                 const struct caller *caller)
{
    struct tracker *tracker = thread->tracker;
    struct branch *stack = NULL;
    if (LIKELY(bytes >= tracker->options.min_size))
        stack = stacks_capture(thread, caller);
    return accounts_find_heap(thread, LIKELY(stack) ? stack : &tracker->roots[FORMAT_NO_STACK]);
}

static ALWAYS_INLINE void charge_settle(struct event event, const struct caller *caller)
{
    struct thread *thread = event.thread;
    if (UNLIKELY(event.is_nested))
        return;
    if (peak_is_over_ceiling(thread->record))
        peak_settle(thread, caller);
    int64_t allocated_bytes = LOAD(thread->record->allocated_bytes);
    if (UNLIKELY(allocated_bytes >= thread->next_tick_bytes)) {
        thread->next_tick_bytes = allocated_bytes + TICK_CHECK_BYTES;
        upkeep_if_due(thread->tracker);
    }
}

static ALWAYS_INLINE void charge_thread_free(struct event event, uint32_t owner, int64_t bytes,
                                             int64_t blocks, bool is_temporary)
{
    struct thread *thread = event.thread;
    this_thread.last_block = is_temporary ? 0 : this_thread.last_block;
    if (LIKELY(owner == thread->id)) {
        arch_local_add(&thread->record->temporary_blocks, is_temporary * blocks);
        fast_count_own_free(thread->record, bytes, blocks, false);
    } else {
        charge_remote_free(thread, owner, bytes, blocks);
    }
    if (UNLIKELY(peak_is_under_floor(thread->record)) && !event.is_nested)
        peak_settle(thread, NULL);
}

static ALWAYS_INLINE void charge_allocation(struct event event, uintptr_t address, size_t bytes,
                                            const struct caller *caller, enum known_address known)
{
    struct thread *thread = event.thread;
    struct tracker *tracker = thread->tracker;
    struct block block = {.bytes = bytes};
    if (LIKELY(tracker->sums_are_private && !event.is_nested && !thread->label &&
               !this_thread.untracked && !LOAD(controls.is_paused))) {
        blocks_prefetch(address);
        block.account = charge_account_for(thread, bytes, caller);
    }
    if (UNLIKELY(!block.account)) {
        charge_any_allocation(event, address, bytes, caller, known);
        return;
    }
    bool is_kept = charge_insert(event, address, block, known);
    this_thread.last_block = address;
    if (UNLIKELY(!is_kept))
        return;
    fast_count_allocation(thread->record, (int64_t)bytes, FORMAT_ONE_BLOCK);
    accounts_allocate_own(thread, block.account, (int64_t)bytes);
    charge_settle(event, caller);
}

static ALWAYS_INLINE void charge_free(struct event event, uintptr_t address,
                                      const struct block *block)
{
    struct tracker *tracker = event.thread->tracker;
    if (!block->account && !block->drawn_bytes && block->thread != event.thread->id) {
        charge_thread_free(event, block->thread, (int64_t)block->bytes, FORMAT_ONE_BLOCK, false);
        return;
    }
    const struct format_account *key = tracker_account(tracker, block->account);
    if (UNLIKELY(!tracker->sums_are_private || !block->account || key->label)) {
        charge_any_free(event, address, BLOCK_COPY(*block));
        return;
    }
    uint32_t owner = key->thread;
    if (owner != event.thread->id) {
        accounts_release(tracker, block->account, (int64_t)block->bytes);
        charge_thread_free(event, owner, (int64_t)block->bytes, FORMAT_ONE_BLOCK, false);
        return;
    }
    bool is_temporary = address == this_thread.last_block;
    accounts_free_own(tracker, block->account, (int64_t)block->bytes, is_temporary);
    charge_thread_free(event, event.thread->id, (int64_t)block->bytes, FORMAT_ONE_BLOCK,
                       is_temporary);
}
