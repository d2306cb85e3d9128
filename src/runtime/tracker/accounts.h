/* The running sums of one stack, thread and label.
 *
 * Each thread has its own accounts, so threads at the same stack write to different cache lines.
 * Only the owner allocates from an account, but any thread may free. Where events are rare, all
 * change the sums atomically. In exact mode the sums are private: the owner needs no locked
 * instruction, and the others count their frees in the account's releases. */
#pragma once

#include "runtime/tracker/shapes.h"
#include "runtime/tracker/totals.h"

/* Finds or adds the thread's account of this kind at a stack. 0 if there is no room. */
uint32_t accounts_find(struct thread *thread, struct branch *stack, uint32_t label,
                       enum format_account_kind kind);

/* The account that holds all of a thread's blocks with a label. The thread may be another. */
uint32_t accounts_find_existing_label(struct tracker *tracker, uint32_t thread, uint32_t label);

/* accounts_find for a heap block, with the thread's current label. */
uint32_t accounts_find_heap(struct thread *thread, struct branch *stack);

/* The account of a folded thread with the same stack, label and kind. 0 if there is no room. */
uint32_t accounts_find_folded(struct tracker *tracker, uint32_t account, uint32_t folded_thread);
/* Moves a live block from a dead thread's account to that of a folded thread. */
void accounts_transfer(struct tracker *tracker, uint32_t from, uint32_t to,
                       const struct weight *weight);

uint32_t accounts_count(const struct thread *thread);
/* Whether nothing is live in any account of a dead thread. */
bool accounts_are_empty(const struct thread *thread);
/* Moves the sums of such a thread into the accounts of a folded one. */
bool accounts_fold(const struct thread *thread, uint32_t folded_thread);

/* Restarts the account's counts and maximum, under threads.lock, while its thread goes on. The
 * table of baselines must reach the account. */
void accounts_reset(struct tracker *tracker, uint32_t account);

/* Returns the account's sums since the latest reset, with its releases. Other threads may be
 * changing them. */
struct format_sums accounts_read(const struct tracker *tracker, uint32_t account);

/* For sums that are not private, and for mappings. */
struct format_sums *accounts_change_live(struct tracker *tracker, uint32_t account, int64_t bytes,
                                         int64_t blocks);
/* Only the account's own thread may call this. */
void accounts_allocate(struct tracker *tracker, uint32_t account, const struct weight *weight);
/* A block can be temporary only on the account's own thread. */
void accounts_free(struct tracker *tracker, uint32_t account, const struct weight *weight,
                   bool is_temporary);
/* A live block changes its size. Growth counts as allocated bytes. */
void accounts_resize(struct tracker *tracker, uint32_t account, const struct weight *before,
                     const struct weight *after);

/* The part of the account's live bytes that its total lacks, because it is less than a step. */
int64_t accounts_unreported_bytes(const struct tracker *tracker, uint32_t account);

/* The remaining functions are for private sums. */

/* Counts a free by another thread than the account's own. */
void accounts_release(struct tracker *tracker, uint32_t account, int64_t bytes);
void accounts_raise_maximum(struct tracker *tracker, uint32_t account);

/* Returns the live bytes before the change. The first change after a new peak saves what the
 * account held at that peak. */
static ALWAYS_INLINE int64_t accounts_change_own(const struct tracker *tracker, uint32_t account,
                                                 struct format_sums *sums, int64_t bytes,
                                                 int64_t blocks)
{
    uint64_t number = LOAD(tracker->process->peak_number);
    if (sums->peak_number != number) {
        struct format_counter *head = shapes_head(tracker, account);
        if (head)
            STORE(head->count, sums->live_blocks);
        STORE(sums->bytes_at_peak, sums->live_bytes);
        PUBLISH(sums->peak_number, number);
    }
    arch_local_add(&sums->live_blocks, blocks);
    return arch_local_fetch_add(&sums->live_bytes, bytes);
}

static ALWAYS_INLINE void accounts_allocate_own(struct tracker *tracker, uint32_t account,
                                                int64_t bytes)
{
    struct format_sums *sums = tracker_sums(tracker, account);
    arch_local_add(&sums->allocated_bytes, bytes);
    arch_local_add(&sums->allocated_blocks, FORMAT_ONE_BLOCK);
    int64_t before = accounts_change_own(tracker, account, sums, bytes, FORMAT_ONE_BLOCK);
    int64_t after = before + bytes;
    /* An old maximum is never stored again, because that could undo a reset. */
    if (after > LOAD(sums->max_bytes)) {
        if (LIKELY(account >= LOAD(tracker->releases.usable)))
            STORE(sums->max_bytes, after);
        else if (!this_thread.thread->has_remote_frees || totals_cross_step(before, after))
            accounts_raise_maximum(tracker, account);
    }
    if (UNLIKELY(totals_cross_step(before, after)))
        totals_report_step(tracker, account, before, after);
}

static ALWAYS_INLINE void accounts_free_own(struct tracker *tracker, uint32_t account,
                                            int64_t bytes)
{
    struct format_sums *sums = tracker_sums(tracker, account);
    int64_t before = accounts_change_own(tracker, account, sums, -bytes, -FORMAT_ONE_BLOCK);
    if (UNLIKELY(totals_cross_step(before, before - bytes)))
        totals_report_step(tracker, account, before, before - bytes);
}

static ALWAYS_INLINE void accounts_count_temporary(struct tracker *tracker, uint32_t account)
{
    arch_local_add(&tracker_sums(tracker, account)->temporary_blocks, FORMAT_ONE_BLOCK);
}

/* Whether the account is the calling thread's, and has no label. The two fields are read as one. */
static ALWAYS_INLINE bool accounts_is_plain_and_own(const struct tracker *tracker, uint32_t account)
{
    _Static_assert(offsetof(struct format_account, label) ==
                       offsetof(struct format_account, thread) + sizeof(uint32_t),
                   "the label must follow the thread");
    uint64_t thread_and_label;
    __builtin_memcpy(&thread_and_label, &tracker_account(tracker, account)->thread,
                     sizeof thread_and_label);
    return thread_and_label == this_thread.owner >> BLOCK_ENTRY_ID_SHIFT;
}
