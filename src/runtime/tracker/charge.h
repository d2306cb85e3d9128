/* Enters a block into the table and the sums, and takes it out again.
 *
 * Exact mode's usual block, one with a stack and no label, is handled inline. The functions that
 * say "any" handle every block in every mode. */
#pragma once

#include "runtime/tracker/accounts.h"
#include "runtime/tracker/controls.h"
#include "runtime/tracker/fast.h"
#include "runtime/tracker/stacks.h"
#include "runtime/tracker/upkeep.h"

/* One call into the tracker. A nested event comes from a signal handler that interrupted another
 * event. It is counted, but it must not touch the sampler, the stack cache or the peak, and so its
 * block gets no stack. */
struct event {
    struct thread *thread; /* NULL: nothing is recorded. */
    bool is_nested;
};

/* Returns the account of the block's stack, or 0 if it has none. So does charge_allocation. */
uint32_t charge_any_allocation(struct event event, uintptr_t address, size_t bytes,
                               const struct caller *caller, enum known_address known);
/* The caller has already removed the block from the table. */
void charge_any_free(struct event event, uintptr_t address, struct block block);
/* --realloc origin: the block keeps its account and its chance of having been sampled. */
void charge_resize(struct event event, const struct move *move, uintptr_t address, size_t bytes,
                   const struct caller *caller, enum known_address known);

/* Outside exact mode, a realloc counts if the old block was sampled, because only then is its size
 * known. The call is charged to its own stack. */
void charge_sampled_realloc(struct event event, const struct move *move, uintptr_t address,
                            size_t bytes, const struct caller *caller);

/* The bytes that a realloc had to move. */
static ALWAYS_INLINE uint64_t charge_moved_bytes(const struct move *move, uintptr_t address,
                                                 size_t bytes)
{
    return address == move->address ? 0 : bytes < move->block.bytes ? bytes : move->block.bytes;
}

/* Moves the sums of a live block from a dead thread to a folded one. */
void charge_transfer(struct tracker *tracker, struct block block, struct block_owner new_owner);

/* Enters a block into the table, whatever is in its way. Returns whether that succeeded. */
bool charge_insert(struct event event, uintptr_t address, struct block block,
                   enum known_address known);

/* Finds the account for a stack that the memo does not have. 0 if there is no room. */
uint32_t charge_capture_account(struct thread *thread, uint64_t bytes, const struct caller *caller);

static ALWAYS_INLINE void charge_settle_peak(struct thread *thread, const struct caller *caller)
{
    if (peak_is_over_ceiling(thread->record) && !peak_try_rise(thread))
        peak_settle(thread, caller);
}

/* After a free. Needs nothing that the caller would have to keep across a call. */
static ALWAYS_INLINE void charge_settle_floor(bool is_nested)
{
    if (UNLIKELY(peak_is_under_floor(this_thread.record)) && !is_nested)
        peak_settle(this_thread.thread, NULL);
}

/* As on count mode's fast path, the sampler's countdown stands for all that is rare: it is 0 while
 * the thread has a label or is untracked, and it runs out whenever recurring work may be due. */
static ALWAYS_INLINE bool charge_is_usual(struct event event, size_t bytes)
{
    if (UNLIKELY(!event.thread->tracker->sums_are_private || event.is_nested ||
                 LOAD(controls.is_paused)))
        return false;
    if (LIKELY(sampler_skips(bytes)))
        return true;
    sampler_undo_skip(bytes);
    return false;
}

static ALWAYS_INLINE uint32_t charge_allocation(struct event event, uintptr_t address, size_t bytes,
                                                const struct caller *caller,
                                                enum known_address known)
{
    struct thread *thread = event.thread;
    uint32_t account = 0;
    if (LIKELY(charge_is_usual(event, bytes))) {
        blocks_prefetch(address);
        if (LIKELY(bytes >= thread->tracker->options.min_size))
            account = stacks_recall(thread, caller);
        if (UNLIKELY(!account))
            account = charge_capture_account(thread, bytes, caller);
    }
    if (UNLIKELY(!account))
        return charge_any_allocation(event, address, bytes, caller, known);
    /* What is less than the countdown fits an entry. */
    struct block_place place;
    if (UNLIKELY(!blocks_locate_anywhere(thread->tracker, address, &place) ||
                 !blocks_fill(&place, block_entry_owner(BLOCK_OF_ACCOUNT, account), bytes)) &&
        !charge_insert(event, address, (struct block){bytes, 0, account, 0}, known))
        return 0;
    this_thread.last_block = address;
    fast_count_allocation(thread->record, (int64_t)bytes, FORMAT_ONE_BLOCK);
    shapes_count(thread->tracker, account, bytes);
    accounts_allocate_own(thread, account, (int64_t)bytes);
    charge_settle_peak(thread, caller);
    return account;
}

/* Is quick for a block of another thread, and otherwise the same as charge_any_free. */
void charge_unusual_free_of_account(struct event event, uintptr_t address, uint32_t account,
                                    uint64_t bytes);

/* For a block that has an account and stands for itself alone. */
static ALWAYS_INLINE void charge_free_of_account(struct event event, uintptr_t address,
                                                 uint32_t account, uint64_t bytes)
{
    struct tracker *tracker = event.thread->tracker;
    const struct format_account *key = tracker_account(tracker, account);
    if (UNLIKELY(!tracker->sums_are_private || key->label || key->thread != event.thread->id))
        return charge_unusual_free_of_account(event, address, account, bytes);
    bool is_temporary = address == this_thread.last_block;
    if (is_temporary)
        this_thread.last_block = 0;
    fast_count_own_free(this_thread.record, (int64_t)bytes, FORMAT_ONE_BLOCK, is_temporary);
    accounts_free_own(tracker, account, (int64_t)bytes, is_temporary);
    charge_settle_floor(event.is_nested);
}
