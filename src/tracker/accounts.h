/* The running sums of one stack, thread and label.
 *
 * Each thread has its own accounts, so threads at the same stack write to different cache lines.
 * Only the owner allocates from an account, but any thread may free. */
#pragma once

#include "tracker/sampler.h"

/* Finds or adds the thread's account of this kind at a stack. 0 if there is no room. */
uint32_t accounts_find(struct thread *thread, struct branch *stack, uint32_t label,
                       enum format_account_kind kind);

/* The account that holds all of a thread's blocks with a label. The thread may be another. */
uint32_t accounts_find_existing_label(struct tracker *tracker, uint32_t thread, uint32_t label);

/* The heap account without a stack, of a thread that may be another. 0 if there is no room. */
uint32_t accounts_find_stackless(struct tracker *tracker, uint32_t thread, uint32_t label);

static ALWAYS_INLINE uint32_t accounts_find_heap(struct thread *thread, struct branch *stack)
{
    if (stack != thread->account_stack || thread->label != thread->account_label) {
        thread->account = accounts_find(thread, stack, thread->label, FORMAT_ACCOUNT_HEAP);
        thread->account_stack = stack;
        thread->account_label = thread->label;
    }
    return thread->account;
}

/* Whether nothing is live in any account of a thread that has gone. */
bool accounts_are_empty(const struct thread *thread);
/* Moves the sums of such a thread into the accounts of a folded one. */
bool accounts_fold(const struct thread *thread, uint32_t folded_thread);

enum account_event { ACCOUNT_ALLOCATED, ACCOUNT_FREED, ACCOUNT_FREED_TEMPORARY };

void accounts_save_variance_at_peak(const struct tracker *tracker, uint32_t account);
void accounts_add_variances(const struct tracker *tracker, uint32_t account,
                            const struct weight *weight, enum account_event event);
void accounts_report_step(struct tracker *tracker, uint32_t account, int64_t before, int64_t after);

/* The first change after a new peak keeps what the account held at that peak. The number is checked
 * again after the load, so a value that a rival has already changed is never saved. */
static ALWAYS_INLINE void accounts_save_at_peak(const struct tracker *tracker, uint32_t account,
                                                struct format_sums *sums)
{
    uint64_t number = LOAD(tracker->process->peak_number);
    int64_t live_bytes = LOAD_ACQUIRE(sums->live_bytes);
    if (LOAD(sums->peak_number) >= number)
        return;
    STORE(sums->bytes_at_peak, live_bytes);
    if (UNLIKELY(tracker->options.mode != HEAPTALLY_MODE_EXACT))
        accounts_save_variance_at_peak(tracker, account);
    PUBLISH(sums->peak_number, number);
}

static ALWAYS_INLINE struct format_sums *
accounts_change_live(struct tracker *tracker, uint32_t account, int64_t bytes, int64_t blocks)
{
    struct format_sums *sums = tracker_sums(tracker, account);
    accounts_save_at_peak(tracker, account, sums);
    int64_t before = shared_fetch_add(&sums->live_bytes, bytes);
    int64_t after = before + bytes;
    shared_fetch_add(&sums->live_blocks, blocks);
    if (after > LOAD(sums->max_bytes))
        shared_raise(&sums->max_bytes, after);
    if (UNLIKELY((uint64_t)(before ^ after) >= FORMAT_TOTAL_STEP_BYTES))
        accounts_report_step(tracker, account, before, after);
    return sums;
}

/* On the account's own thread. */
static ALWAYS_INLINE void accounts_allocate(struct tracker *tracker, uint32_t account,
                                            const struct weight *weight)
{
    struct format_sums *sums = tracker_sums(tracker, account);
    shared_fetch_add(&sums->allocated_bytes, weight->bytes);
    arch_local_add(&sums->allocated_blocks, weight->blocks);
    accounts_change_live(tracker, account, weight->bytes, weight->blocks);
    if (weight->is_estimate)
        accounts_add_variances(tracker, account, weight, ACCOUNT_ALLOCATED);
}

/* A block can be temporary only on the account's own thread. */
static ALWAYS_INLINE void accounts_free(struct tracker *tracker, uint32_t account,
                                        const struct weight *weight, bool is_temporary)
{
    struct format_sums *sums =
        accounts_change_live(tracker, account, -weight->bytes, -weight->blocks);
    if (is_temporary)
        arch_local_add(&sums->temporary_blocks, weight->blocks);
    if (weight->is_estimate)
        accounts_add_variances(tracker, account, weight,
                               is_temporary ? ACCOUNT_FREED_TEMPORARY : ACCOUNT_FREED);
}

/* A live block changes its size. Growth counts as allocated bytes. On any thread. */
void accounts_resize(struct tracker *tracker, uint32_t account, const struct weight *before,
                     const struct weight *after);
