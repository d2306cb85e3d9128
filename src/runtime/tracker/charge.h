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

/* Returns the account of the block's stack, or 0 if it has none. So does
 * charge_usual_allocation. */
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

/* The same for the usual block. */
bool charge_insert_of_account(uintptr_t address, uint32_t account, uint64_t bytes,
                              enum known_address known);

/* Finds the account for a stack that the memo does not have. 0 if there is no room. */
uint32_t charge_capture_account(uint64_t bytes, const struct caller *caller);

static ALWAYS_INLINE void charge_settle_peak(struct format_thread *record,
                                             const struct caller *caller)
{
    if (peak_is_over_ceiling(record) && UNLIKELY(!peak_try_rise(record)))
        peak_settle(this_thread.thread, caller);
}

/* After a free. Needs nothing that the caller would have to keep across a call. */
static ALWAYS_INLINE void charge_settle_floor(bool is_nested)
{
    if (UNLIKELY(peak_is_under_floor(this_thread.record)) && !is_nested)
        peak_settle(this_thread.thread, NULL);
}

/* The event that the two functions below are for. The sums are private, and it is not nested. */
#define CHARGE_USUAL_EVENT ((struct event){this_thread.thread, false})

/* Call this only after sampler_skips has returned true for the block. As on count mode's fast path,
 * the countdown stands for all that is rare: it is 0 while the thread has a label or is untracked,
 * and it runs out whenever recurring work may be due. What is less than it fits an entry. */
static ALWAYS_INLINE uint32_t charge_usual_allocation(struct tracker *tracker, uintptr_t address,
                                                      const struct block_place *place, size_t bytes,
                                                      const struct caller *caller,
                                                      enum known_address known)
{
    uint32_t account = LIKELY(bytes >= tracker->options.min_size) ? stacks_recall(caller) : 0;
    if (UNLIKELY(!account) && !(account = charge_capture_account(bytes, caller)))
        return charge_any_allocation(CHARGE_USUAL_EVENT, address, bytes, caller, known);
    if (UNLIKELY(!blocks_fill(place, block_entry_owner(BLOCK_OF_ACCOUNT, account), bytes)) &&
        !charge_insert_of_account(address, account, bytes, known))
        return 0;
    this_thread.last_block = address;
    shapes_count(tracker, account, bytes);
    accounts_allocate_own(tracker, account, (int64_t)bytes);
    struct format_thread *record = this_thread.record;
    fast_count_allocation(record, (int64_t)bytes, FORMAT_ONE_BLOCK);
    charge_settle_peak(record, caller);
    return account;
}

/* Is quick for a block of another thread, and otherwise the same as charge_any_free. */
void charge_unusual_free_of_account(uintptr_t address, uint32_t account, uint64_t bytes);

/* For a block that has an account and stands for itself alone. A move settles the floor only when
 * it has counted the new block too, so that a large block does not publish a dip that never was. */
static ALWAYS_INLINE void charge_usual_free(struct tracker *tracker, uintptr_t address,
                                            uint32_t account, uint64_t bytes, bool is_moving)
{
    if (UNLIKELY(!accounts_is_plain_and_own(tracker, account)))
        return charge_unusual_free_of_account(address, account, bytes);
    struct format_thread *record = this_thread.record;
    if (address == this_thread.last_block) {
        this_thread.last_block = 0;
        arch_local_add(&record->temporary_blocks, FORMAT_ONE_BLOCK);
        accounts_count_temporary(tracker, account);
    }
    fast_count_own_free(record, (int64_t)bytes, FORMAT_ONE_BLOCK, false);
    accounts_free_own(tracker, account, (int64_t)bytes);
    if (!is_moving)
        charge_settle_floor(false);
}
