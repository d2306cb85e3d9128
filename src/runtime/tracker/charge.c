#include "runtime/tracker/charge.h"

#include "runtime/tracker/heap_span.h"
#include "runtime/tracker/lives.h"
#include "runtime/tracker/mixed.h"
#include "runtime/tracker/thread_records.h"

enum { TICK_CHECK_BYTES = 256 << 10 };

/* What a block counts for: in its stack, and in its thread and label. */
struct weights {
    struct weight stack, thread;
};

static struct weights weigh(const struct tracker *tracker, const struct block *block)
{
    struct weights weights = {weight_of_one(block->bytes), weight_of_one(block->bytes)};
    if (block_drawn_bytes(block)) {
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

static struct owner owner_of(struct tracker *tracker, const struct block *block)
{
    if (!block->account)
        return (struct owner){.thread = block->thread};
    const struct format_account *key = tracker_account(tracker, block->account);
    struct owner owner = {.thread = key->thread};
    if (key->label && key->kind == FORMAT_ACCOUNT_HEAP)
        owner.label_account = accounts_find_existing_label(tracker, key->thread, key->label);
    return owner;
}

/* A block that was not sampled may have the account of its label instead. */
static bool has_stack_account(const struct tracker *tracker, const struct block *block)
{
    return block->account && tracker_account(tracker, block->account)->kind == FORMAT_ACCOUNT_HEAP;
}

static bool was_latest(const struct thread *thread, uintptr_t address)
{
    return address == this_thread.last_block &&
           (thread->tracker->options.mode != HEAPTALLY_MODE_SAMPLE ||
            this_thread.countdown == thread->countdown_at_set);
}

static void free_from(struct tracker *tracker, uint32_t account, const struct weight *weight,
                      bool is_own, bool is_temporary)
{
    if (!tracker->sums_are_private)
        return accounts_free(tracker, account, weight, is_temporary);
    if (!is_own)
        return accounts_release(tracker, account, weight->bytes);
    accounts_free_own(tracker, account, weight->bytes);
    if (is_temporary)
        accounts_count_temporary(tracker, account);
}

void charge_any_free(struct event event, uintptr_t address, struct block block)
{
    struct tracker *tracker = event.thread->tracker;
    if (block_life(&block))
        lives_end(tracker, address, &block, event.is_nested);
    struct owner owner = owner_of(tracker, &block);
    struct weights weights = weigh(tracker, &block);
    bool is_own = owner.thread == event.thread->id;
    bool is_temporary = is_own && was_latest(event.thread, address);
    if (block.account)
        free_from(tracker, block.account, &weights.stack, is_own, is_temporary);
    if (owner.label_account)
        free_from(tracker, owner.label_account, &weights.thread, is_own, is_temporary);
    if (is_temporary)
        this_thread.last_block = 0;
    if (is_own)
        fast_count_own_free(event.thread->record, weights.thread.bytes, weights.thread.blocks,
                            is_temporary);
    else
        fast_count_remote_free(event.thread, owner.thread, weights.thread.bytes,
                               weights.thread.blocks);
    charge_settle_floor(event.is_nested);
}

void charge_unusual_free_of_account(uintptr_t address, uint32_t account, uint64_t bytes)
{
    struct thread *thread = this_thread.thread;
    const struct format_account *key = tracker_account(thread->tracker, account);
    uint32_t owner = key->thread;
    if (key->label)
        return charge_any_free(CHARGE_USUAL_EVENT, address, (struct block){bytes, 0, account, 0});
    accounts_release(thread->tracker, account, (int64_t)bytes);
    fast_count_remote_free(thread, owner, (int64_t)bytes, FORMAT_ONE_BLOCK);
    charge_settle_floor(false);
}

/* The old owner loses the block before the new one gets it, so that no maximum counts it twice. */
void charge_transfer(struct tracker *tracker, struct block block, struct block_owner new_owner)
{
    struct owner from = owner_of(tracker, &block);
    struct owner to = owner_of(
        tracker, &(struct block){.account = new_owner.account, .thread = new_owner.thread});
    struct weights weights = weigh(tracker, &block);
    if (has_stack_account(tracker, &block))
        shapes_expect(tracker, new_owner.account, block.bytes);
    if (block.account)
        accounts_transfer(tracker, block.account, new_owner.account, &weights.stack);
    if (from.label_account && to.label_account)
        accounts_transfer(tracker, from.label_account, to.label_account, &weights.thread);
    struct format_thread *record = tracker_thread(tracker, from.thread);
    shared_add_pair(&record->remote_freed_bytes, weights.thread.bytes, weights.thread.blocks);
    record = tracker_thread(tracker, to.thread);
    FETCH_ADD(record->kept_bytes, weights.thread.bytes);
    FETCH_ADD(record->freed_blocks, -weights.thread.blocks);
    shared_raise(&record->peak_bytes, figures_of_thread_ever(record).live_bytes);
}

bool charge_insert(struct event event, uintptr_t address, struct block block,
                   enum known_address known)
{
    enum blocks_result result = blocks_insert(event.thread, address, block);
    struct tracker *tracker = event.thread->tracker;
    struct block stale;
    if (result == BLOCKS_ALREADY_THERE && known == KNOWN_IS_STALE) {
        this_thread.last_block = 0;
        if (blocks_remove(tracker, address, &stale))
            charge_any_free(event, address, stale);
        result = blocks_insert(event.thread, address, block);
    }
    if (result == BLOCKS_NO_MEMORY)
        store_note_gap(&tracker->store, FORMAT_GAP_MEMORY, 0);
    return result == BLOCKS_DONE;
}

bool charge_insert_of_account(uintptr_t address, uint32_t account, uint64_t bytes,
                              enum known_address known)
{
    return blocks_insert_entry(this_thread.thread, address,
                               block_entry_owner(BLOCK_OF_ACCOUNT, account),
                               bytes) == BLOCKS_DONE ||
           charge_insert(CHARGE_USUAL_EVENT, address, (struct block){bytes, 0, account, 0}, known);
}

static ALWAYS_INLINE uint32_t find_account(struct thread *thread, uint64_t bytes,
                                           const struct caller *caller)
{
    struct tracker *tracker = thread->tracker;
    struct branch *stack = NULL;
    if (LIKELY(bytes >= tracker->options.min_size))
        stack = stacks_capture(thread, caller);
    return accounts_find_heap(thread, LIKELY(stack) ? stack : &tracker->roots[FORMAT_NO_STACK]);
}

/* `key` is what the memo was asked for. */
static ALWAYS_INLINE uint32_t find_and_remember(struct thread *thread, uint64_t bytes,
                                                const struct caller *caller,
                                                const struct caller *key)
{
    uint32_t account = find_account(thread, bytes, caller);
    /* Many stacks never come again, so the memo takes one only when it has. */
    if (account && bytes >= thread->tracker->options.min_size &&
        LOAD(tracker_sums(thread->tracker, account)->allocated_blocks))
        stacks_remember(thread, key, account);
    return account;
}

uint32_t charge_capture_account(uint64_t bytes, const struct caller *caller)
{
    struct thread *thread = this_thread.thread;
    if (mixed_is_needed() && bytes >= thread->tracker->options.min_size)
        return mixed_find_account(thread, caller);
    return find_and_remember(thread, bytes, caller, caller);
}

/* A stack has an account for each label, so the label goes into the unused bits of the return
 * address by which the memo is asked. Sampled stacks are too rare to need the memo. */
static uint32_t find_any_account(struct thread *thread, uint64_t bytes, const struct caller *caller)
{
    enum { CODE_ADDRESS_BITS = 48 };
    const heaptally_options *options = &thread->tracker->options;
    if (options->mode != HEAPTALLY_MODE_EXACT || bytes < options->min_size ||
        thread->label > UINT16_MAX || caller->pc >> CODE_ADDRESS_BITS)
        return find_account(thread, bytes, caller);
    if (mixed_is_needed())
        return mixed_find_account(thread, caller);
    struct caller key = *caller;
    key.pc |= (uintptr_t)thread->label << CODE_ADDRESS_BITS;
    uint32_t account = stacks_recall(&key);
    return account ? account : find_and_remember(thread, bytes, caller, &key);
}

/* Returns whether the block gets a stack. Sets its draw if it is a sample, and `life_interval` to
 * the argument for lives_begin if it is to have a life. */
static bool choose_by_sampling(struct event event, struct block *block, uint64_t *life_interval)
{
    const heaptally_options *options = &event.thread->tracker->options;
    if (options->mode == HEAPTALLY_MODE_EXACT) {
        *life_interval = event.is_nested ? 0 : lives_draw(event.thread, block->bytes);
        return true;
    }
    bool is_drawn = !event.is_nested && sampler_draw(event.thread, block->bytes);
    bool is_certain = options->always_above && block->bytes >= options->always_above;
    block->draw = is_drawn && !is_certain ? block->bytes + 1 : 0;
    *life_interval = (is_drawn || is_certain) && !event.is_nested;
    return is_drawn || is_certain;
}

/* Finds a new block's accounts. Returns false if the block is not recorded at all. */
static bool describe(struct event event, uintptr_t address, const struct caller *caller,
                     struct block *block, uint32_t *label_account)
{
    struct thread *thread = event.thread;
    struct tracker *tracker = thread->tracker;
    heaptally_mode mode = tracker->options.mode;
    uint64_t life_interval;
    bool is_chosen = choose_by_sampling(event, block, &life_interval);
    /* The sampler draws during a pause too, or its countdown would stay at 0. */
    if ((!is_chosen && mode == HEAPTALLY_MODE_SAMPLE) || controls_are_paused())
        return false;
    if (is_chosen && event.is_nested)
        block->account = accounts_find(thread, &tracker->roots[FORMAT_NO_STACK], thread->label,
                                       FORMAT_ACCOUNT_HEAP);
    else if (is_chosen)
        block->account = find_any_account(thread, block->bytes, caller);
    if (!block->account && mode == HEAPTALLY_MODE_COUNT)
        block->draw = 0;
    if (block->account && life_interval)
        block->draw |= (uint64_t)lives_begin(thread, address, block, life_interval)
                       << BLOCK_LIFE_SHIFT;
    if (thread->label) {
        uint32_t account = accounts_find(thread, &tracker->roots[FORMAT_NO_STACK], thread->label,
                                         FORMAT_ACCOUNT_LABEL);
        *(block->account ? label_account : &block->account) = account;
    }
    return true;
}

static void allocate_from(struct thread *thread, uint32_t account, const struct weight *weight)
{
    if (thread->tracker->sums_are_private)
        accounts_allocate_own(thread->tracker, account, weight->bytes);
    else
        accounts_allocate(thread->tracker, account, weight);
}

static void settle(struct thread *thread, const struct caller *caller)
{
    charge_settle_peak(thread->record, caller);
    int64_t allocated_bytes = LOAD(thread->record->allocated_bytes);
    if (allocated_bytes >= thread->next_tick_bytes) {
        thread->next_tick_bytes = allocated_bytes + TICK_CHECK_BYTES;
        upkeep_if_due(thread->tracker);
    }
}

uint32_t charge_any_allocation(struct event event, uintptr_t address, size_t bytes,
                               const struct caller *caller, enum known_address known)
{
    struct thread *thread = event.thread;
    if (this_thread.untracked) {
        STORE(controls.has_left_out_blocks, true);
        return 0;
    }
    struct block block = {.bytes = bytes, .thread = thread->id};
    uint32_t label_account = 0;
    bool is_kept = describe(event, address, caller, &block, &label_account) &&
                   charge_insert(event, address, block, known);
    this_thread.last_block = address;
    if (!is_kept && block_life(&block))
        lives_end(thread->tracker, address, &block, true);
    if (!is_kept)
        return 0;

    struct weights weights = weigh(thread->tracker, &block);
    fast_count_allocation(thread->record, weights.thread.bytes, weights.thread.blocks);
    bool has_stack = has_stack_account(thread->tracker, &block);
    if (has_stack)
        shapes_count_any(thread->tracker, block.account, bytes, &weights.stack);
    if (block.account)
        allocate_from(thread, block.account, &weights.stack);
    if (label_account)
        allocate_from(thread, label_account, &weights.thread);
    heap_span_add(thread->tracker, address, bytes);
    if (!event.is_nested)
        settle(thread, caller);
    return has_stack ? block.account : 0;
}

/* The call stands for as many as the old block does. */
static void count_realloc(struct tracker *tracker, uint32_t account, const struct move *move,
                          uintptr_t address, size_t bytes)
{
    struct block moved = move->block;
    moved.bytes = charge_moved_bytes(move, address, bytes);
    struct weight weight = sampler_weigh(tracker, &moved);
    shapes_count_any_realloc(tracker, account, moved.bytes, &weight);
}

void charge_sampled_realloc(struct event event, const struct move *move, uintptr_t address,
                            size_t bytes, const struct caller *caller)
{
    struct tracker *tracker = event.thread->tracker;
    if (event.is_nested || this_thread.untracked || controls_are_paused() ||
        !has_stack_account(tracker, &move->block))
        return;
    uint32_t account = find_account(event.thread, bytes, caller);
    if (account)
        count_realloc(tracker, account, move, address, bytes);
}

void charge_resize(struct event event, const struct move *move, uintptr_t address, size_t bytes,
                   const struct caller *caller, enum known_address known)
{
    struct thread *thread = event.thread;
    struct tracker *tracker = thread->tracker;
    struct block block = move->block;
    block.bytes = bytes;
    if (!charge_insert(event, address, block, known)) {
        charge_any_free(event, move->address, move->block);
        return;
    }
    if (this_thread.last_block == move->address)
        this_thread.last_block = address;
    if (block_life(&block))
        lives_resize(tracker, move->address, address, &block);

    struct owner owner = owner_of(tracker, &block);
    struct weights before = weigh(tracker, &move->block);
    struct weights after = weigh(tracker, &block);
    int64_t growth = after.thread.bytes - before.thread.bytes;
    if (has_stack_account(tracker, &block)) {
        count_realloc(tracker, block.account, move, address, bytes);
        if (after.stack.bytes > before.stack.bytes)
            shapes_count_growth(tracker, block.account, after.stack.bytes - before.stack.bytes);
    }
    if (block.account)
        accounts_resize(tracker, block.account, &before.stack, &after.stack);
    if (owner.label_account)
        accounts_resize(tracker, owner.label_account, &before.thread, &after.thread);
    int64_t allocated_bytes = growth > 0 ? growth : 0;
    if (owner.thread == thread->id) {
        arch_local_add(&thread->record->allocated_bytes, allocated_bytes);
        arch_local_add(&thread->record->kept_bytes, growth);
    } else {
        struct format_thread *record = tracker_thread(tracker, owner.thread);
        FETCH_ADD(record->remote_allocated_bytes, allocated_bytes);
        fast_count_remote_free(thread, owner.thread, -growth, 0);
        shared_raise(&record->peak_bytes, figures_of_thread_ever(record).live_bytes);
    }
    heap_span_add(tracker, address, bytes);
    if (!event.is_nested)
        peak_settle(thread, caller);
}
