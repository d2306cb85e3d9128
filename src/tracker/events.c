#include "tracker/events.h"

#include "tracker/accounts.h"
#include "tracker/controls.h"
#include "tracker/fast.h"
#include "tracker/history.h"
#include "tracker/lifecycle.h"
#include "tracker/stacks.h"
#include "tracker/threads.h"

enum { TICK_CHECK_BYTES = 256 << 10 };

/* One call into the tracker. A nested one comes from a signal handler that interrupted another. It
 * is counted, but leaves the sampler, the stack cache and the peak alone, and so gets no stack. */
struct visit {
    struct thread *thread; /* NULL: nothing is recorded. */
    bool is_nested;
};

/* An untracked thread stays out of the profile unless it frees a tracked block. */
static struct thread *admit(bool may_start, void *released)
{
    struct tracker *tracker = may_start ? tracker_start_in_child() : tracker_current();
    if (!tracker ||
        (this_thread.untracked && !(released && blocks_contains(tracker, (uintptr_t)released))))
        return NULL;
    return threads_admit(tracker);
}

/* Only an allocation starts a child's tracker, so that fork and exec make no file. */
static ALWAYS_INLINE struct visit begin_visit(bool may_start, void *released)
{
    struct visit visit = {.thread = this_thread.thread, .is_nested = this_thread.is_busy};
    this_thread.is_busy = true;
    SIGNAL_FENCE();
    if (UNLIKELY(!visit.thread || visit.thread->tracker != tracker_current()))
        visit.thread = visit.is_nested ? NULL : admit(may_start, released);
    return visit;
}

static ALWAYS_INLINE void end_visit(struct visit visit)
{
    SIGNAL_FENCE();
    this_thread.is_busy = visit.is_nested;
}

struct thread *tracker_enter(void)
{
    struct visit visit = begin_visit(true, NULL);
    if (visit.thread && !visit.is_nested)
        return visit.thread;
    end_visit(visit);
    return NULL;
}

/* What a block counts for: in its stack, and in its thread and label. */
struct weights {
    struct weight stack, thread;
};

static ALWAYS_INLINE struct weights weigh(const struct tracker *tracker, const struct block *block)
{
    struct weights weights = {weight_of_one(block->bytes), weight_of_one(block->bytes)};
    if (UNLIKELY(block->drawn_bytes)) {
        weights.stack = sampler_weigh(tracker, block);
        if (tracker->options.mode == HEAPTALLY_MODE_SAMPLE)
            weights.thread = weights.stack;
    }
    return weights;
}

struct owner {
    uint32_t thread;
    uint32_t label_account; /* Only where the block's own account is not that one. */
};

static ALWAYS_INLINE struct owner owner_of(struct tracker *tracker, const struct block *block)
{
    if (!block->account)
        return (struct owner){.thread = block->thread};
    const struct format_account *key = tracker_account(tracker, block->account);
    struct owner owner = {.thread = key->thread};
    if (UNLIKELY(key->label) && key->kind == FORMAT_ACCOUNT_HEAP)
        owner.label_account = accounts_find_existing_label(tracker, key->thread, key->label);
    return owner;
}

static ALWAYS_INLINE bool was_latest(const struct thread *thread, uintptr_t address)
{
    return address == this_thread.last_block &&
           (thread->tracker->options.mode != HEAPTALLY_MODE_SAMPLE ||
            this_thread.countdown == thread->countdown_at_set);
}

/* The block count changes last: once it is 0, a thread that has gone may be folded. */
static void count_remote_free(struct thread *thread, uint32_t owner, int64_t bytes, int64_t blocks)
{
    struct format_thread *record = tracker_thread(thread->tracker, owner);
    FETCH_ADD(record->remote_freed_bytes, bytes);
    FETCH_ADD(record->remote_freed_blocks, blocks);
    peak_note_remote_free(thread, bytes);
}

static ALWAYS_INLINE void count_free(struct visit visit, uintptr_t address,
                                     const struct block *block)
{
    struct thread *thread = visit.thread;
    struct tracker *tracker = thread->tracker;
    struct owner owner = owner_of(tracker, block);
    struct weights weights = weigh(tracker, block);
    bool is_own = owner.thread == thread->id;
    bool is_temporary = is_own && was_latest(thread, address);
    if (is_temporary)
        this_thread.last_block = 0;
    if (block->account)
        accounts_free(tracker, block->account, &weights.stack, is_temporary);
    if (UNLIKELY(owner.label_account))
        accounts_free(tracker, owner.label_account, &weights.thread, is_temporary);
    if (LIKELY(is_own))
        fast_count_own_free(thread->record, weights.thread.bytes, weights.thread.blocks,
                            is_temporary);
    else
        count_remote_free(thread, owner.thread, weights.thread.bytes, weights.thread.blocks);
    if (UNLIKELY(peak_is_under_floor(thread->record)) && !visit.is_nested)
        peak_settle(thread, NULL);
}

static void count_unknown_free(const struct tracker *tracker)
{
    const uint32_t misses_blocks =
        FORMAT_FORKED | FORMAT_ATTACHED | FORMAT_WAS_PAUSED | FORMAT_EXPECTS_UNKNOWN_FREES;
    if (tracker->options.mode != HEAPTALLY_MODE_SAMPLE && !this_thread.untracked &&
        !this_thread.is_in_allocator && !(LOAD(tracker->process->flags) & misses_blocks) &&
        !LOAD(tracker->process->gaps))
        FETCH_ADD(tracker->process->unknown_frees, 1);
}

static __attribute__((noinline)) bool insert_after_failure(struct visit visit, uintptr_t address,
                                                           struct block block,
                                                           enum blocks_result result,
                                                           enum known_address known)
{
    struct tracker *tracker = visit.thread->tracker;
    struct block stale;
    if (result == BLOCKS_ALREADY_THERE && known == KNOWN_IS_STALE) {
        this_thread.last_block = 0;
        if (blocks_remove(tracker, address, &stale))
            count_free(visit, address, &stale);
        result = blocks_insert_anyhow(visit.thread, address, block);
    }
    if (result == BLOCKS_NO_MEMORY)
        store_note_gap(&tracker->store, FORMAT_GAP_MEMORY, 0);
    return result == BLOCKS_DONE;
}

static ALWAYS_INLINE bool insert(struct visit visit, uintptr_t address, struct block block,
                                 enum known_address known)
{
    enum blocks_result result = blocks_insert(visit.thread, address, block);
    return LIKELY(result == BLOCKS_DONE) ||
           insert_after_failure(visit, address, block, result, known);
}

/* Returns whether the block was chosen for a stack, and notes if that was by chance. */
static bool choose_by_sampling(struct visit visit, struct block *block)
{
    uint64_t always_above = visit.thread->tracker->options.always_above;
    bool is_drawn = !visit.is_nested && sampler_draw(visit.thread, block->bytes);
    if (always_above && block->bytes >= always_above)
        return true;
    block->drawn_bytes = is_drawn ? block->bytes + 1 : 0;
    return is_drawn;
}

static ALWAYS_INLINE uint32_t find_account(struct thread *thread, uint64_t bytes,
                                           const struct caller *caller)
{
    struct tracker *tracker = thread->tracker;
    struct branch *stack = NULL;
    if (LIKELY(bytes >= tracker->options.min_size))
        stack = stacks_capture(thread, caller);
    if (UNLIKELY(!stack) && tracker->options.mode == HEAPTALLY_MODE_SAMPLE)
        stack = &tracker->roots[FORMAT_NO_STACK];
    return stack ? accounts_find_heap(thread, stack) : 0;
}

/* Decides what is kept of a new block. False if it is nothing. */
static ALWAYS_INLINE bool describe(struct visit visit, const struct caller *caller,
                                   struct block *block, uint32_t *label_account)
{
    struct thread *thread = visit.thread;
    struct tracker *tracker = thread->tracker;
    heaptally_mode mode = tracker->options.mode;
    bool is_chosen = mode == HEAPTALLY_MODE_EXACT || choose_by_sampling(visit, block);
    /* A pause draws too, or the countdown would stay due. */
    if ((!is_chosen && mode == HEAPTALLY_MODE_SAMPLE) || UNLIKELY(LOAD(controls.is_paused)))
        return false;
    if (UNLIKELY(visit.is_nested))
        return true;
    if (is_chosen)
        block->account = find_account(thread, block->bytes, caller);
    if (!block->account && mode == HEAPTALLY_MODE_COUNT)
        block->drawn_bytes = 0;
    if (UNLIKELY(thread->label)) {
        uint32_t account = accounts_find(thread, &tracker->roots[FORMAT_NO_STACK], thread->label,
                                         FORMAT_ACCOUNT_LABEL);
        *(block->account ? label_account : &block->account) = account;
    }
    return true;
}

static ALWAYS_INLINE void settle_after_growth(struct visit visit, const struct caller *caller)
{
    struct thread *thread = visit.thread;
    if (UNLIKELY(visit.is_nested))
        return;
    if (peak_is_over_ceiling(thread->record))
        peak_settle(thread, caller);
    int64_t allocated_bytes = LOAD(thread->record->allocated_bytes);
    if (UNLIKELY(allocated_bytes >= thread->next_tick_bytes)) {
        thread->next_tick_bytes = allocated_bytes + TICK_CHECK_BYTES;
        history_tick_if_due(thread->tracker);
    }
}

static ALWAYS_INLINE void count_allocation(struct visit visit, uintptr_t address, size_t bytes,
                                           const struct caller *caller, enum known_address known)
{
    struct thread *thread = visit.thread;
    struct tracker *tracker = thread->tracker;
    if (UNLIKELY(this_thread.untracked))
        return;
    struct block block = {.bytes = bytes, .thread = thread->id};
    uint32_t label_account = 0;
    bool is_kept =
        describe(visit, caller, &block, &label_account) && insert(visit, address, block, known);
    this_thread.last_block = address;
    if (!is_kept)
        return;

    struct weights weights = weigh(tracker, &block);
    fast_count_allocation(thread->record, weights.thread.bytes, weights.thread.blocks);
    if (block.account)
        accounts_allocate(tracker, block.account, &weights.stack);
    if (UNLIKELY(label_account))
        accounts_allocate(tracker, label_account, &weights.thread);
    settle_after_growth(visit, caller);
}

void tracker_allocated(void *block, size_t bytes, const struct caller *caller,
                       enum known_address known)
{
    struct visit visit = begin_visit(true, NULL);
    if (LIKELY(visit.thread))
        count_allocation(visit, (uintptr_t)block, bytes, caller, known);
    end_visit(visit);
    controls_tell_acquired(0, block, bytes, caller);
}

void tracker_freeing(void *block)
{
    controls_tell_releasing(block, false);
    struct visit visit = begin_visit(false, block);
    if (LIKELY(visit.thread)) {
        struct block removed;
        if (LIKELY(blocks_remove(visit.thread->tracker, (uintptr_t)block, &removed)))
            count_free(visit, (uintptr_t)block, &removed);
        else
            count_unknown_free(visit.thread->tracker);
    }
    end_visit(visit);
}

void tracker_move_begin(void *block, struct move *move)
{
    *move = (struct move){.address = (uintptr_t)block};
    if (!block)
        return;
    controls_tell_releasing(block, true);
    struct visit visit = begin_visit(false, block);
    if (visit.thread && UNLIKELY(visit.thread->tracker->options.find_lost)) {
        move->gate = &visit.thread->tracker->moves;
        gate_enter(move->gate);
    }
    if (visit.thread && blocks_remove(visit.thread->tracker, move->address, &move->block))
        move->tracker = visit.thread->tracker;
    end_visit(visit);
}

/* --realloc origin: the block keeps its account and its chance of having been sampled. */
static void count_resize(struct visit visit, const struct move *move, uintptr_t address,
                         size_t bytes, const struct caller *caller, enum known_address known)
{
    struct thread *thread = visit.thread;
    struct tracker *tracker = thread->tracker;
    struct block block = move->block;
    block.bytes = bytes;
    if (!insert(visit, address, block, known)) {
        count_free(visit, move->address, &move->block);
        return;
    }
    if (this_thread.last_block == move->address)
        this_thread.last_block = address;

    struct owner owner = owner_of(tracker, &block);
    struct weights before = weigh(tracker, &move->block);
    struct weights after = weigh(tracker, &block);
    int64_t growth = after.thread.bytes - before.thread.bytes;
    if (block.account)
        accounts_resize(tracker, block.account, &before.stack, &after.stack);
    if (owner.label_account)
        accounts_resize(tracker, owner.label_account, &before.thread, &after.thread);
    arch_local_add(&thread->record->allocated_bytes, growth > 0 ? growth : 0);
    if (owner.thread == thread->id) {
        arch_local_add(&thread->record->kept_bytes, growth);
    } else {
        struct format_thread *record = tracker_thread(tracker, owner.thread);
        count_remote_free(thread, owner.thread, -growth, 0);
        shared_raise(&record->peak_bytes, threads_sums_of(record).live_bytes);
    }
    if (!visit.is_nested)
        peak_settle(thread, caller);
}

static ALWAYS_INLINE void count_move(struct visit visit, const struct move *move, uintptr_t address,
                                     size_t bytes, const struct caller *caller,
                                     enum known_address known)
{
    const struct tracker *tracker = visit.thread->tracker;
    bool was_known = move->tracker == tracker;
    if (UNLIKELY(!address && bytes)) {
        if (was_known)
            insert(visit, move->address, move->block, known);
        return;
    }
    if (UNLIKELY(tracker->options.realloc == HEAPTALLY_REALLOC_ORIGIN) && address &&
        move->address) {
        if (was_known)
            count_resize(visit, move, address, bytes, caller, known);
        /* In sample mode the block has had its chance. */
        if (was_known || tracker->options.mode == HEAPTALLY_MODE_SAMPLE)
            return;
    }
    if (was_known)
        count_free(visit, move->address, &move->block);
    else if (move->address)
        count_unknown_free(tracker);
    if (address)
        count_allocation(visit, address, bytes, caller, known);
}

void tracker_move_end(const struct move *move, void *block, size_t bytes,
                      const struct caller *caller, enum known_address known)
{
    struct visit visit = begin_visit(block != NULL, NULL);
    if (LIKELY(visit.thread))
        count_move(visit, move, (uintptr_t)block, bytes, caller, known);
    if (UNLIKELY(move->gate))
        gate_leave(move->gate);
    end_visit(visit);
    controls_tell_acquired(move->address, block, bytes, caller);
}

void tracker_settle(const struct caller *caller)
{
    struct visit visit = begin_visit(false, NULL);
    if (visit.thread && !visit.is_nested)
        peak_settle(visit.thread, caller);
    end_visit(visit);
}
