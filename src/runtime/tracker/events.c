#include "runtime/tracker/events.h"

#include "runtime/tracker/exact.h"
#include "runtime/tracker/start.h"
#include "runtime/tracker/threads.h"

/* Registers the calling thread at its first event. An untracked thread stays out of the profile
 * unless it frees a tracked block. */
static struct thread *register_caller(bool may_start, void *released)
{
    struct tracker *tracker = may_start ? tracker_start_in_child() : tracker_current();
    if (may_start && this_thread.untracked)
        STORE(controls.has_left_out_blocks, true);
    if (!tracker ||
        (this_thread.untracked && !(released && blocks_contains(tracker, (uintptr_t)released))))
        return NULL;
    return threads_register(tracker);
}

/* Only an allocation starts a child's tracker, so that fork and exec make no file. */
static ALWAYS_INLINE struct event begin_event(bool may_start, void *released)
{
    struct event event = {.thread = this_thread.thread, .is_nested = this_thread.is_busy};
    this_thread.is_busy = true;
    SIGNAL_FENCE();
    if (UNLIKELY(!event.thread || event.thread->tracker != tracker_current()))
        event.thread = event.is_nested ? NULL : register_caller(may_start, released);
    return event;
}

static ALWAYS_INLINE void end_event(struct event event)
{
    SIGNAL_FENCE();
    this_thread.is_busy = event.is_nested;
}

struct thread *tracker_enter(void)
{
    struct event event = begin_event(true, NULL);
    if (event.thread && !event.is_nested)
        return event.thread;
    end_event(event);
    return NULL;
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

/* With a watcher or with --find-lost, even the usual block comes here. */
static uint32_t count_allocation(struct event event, uintptr_t address, size_t bytes,
                                 const struct caller *caller, enum known_address known)
{
    struct tracker *tracker = event.thread->tracker;
    struct block_place place;
    if (tracker->sums_are_private && !event.is_nested && !controls_are_paused() &&
        blocks_locate_quickly(address, &place) && sampler_try_skip(bytes))
        return charge_usual_allocation(tracker, address, &place, bytes, caller, known);
    return charge_any_allocation(event, address, bytes, caller, known);
}

static __attribute__((noinline)) void
allocate_any_block(void *block, size_t bytes, const struct caller *caller, enum known_address known)
{
    struct event event = begin_event(true, NULL);
    if (LIKELY(event.thread))
        count_allocation(event, (uintptr_t)block, bytes, caller, known);
    end_event(event);
    controls_tell_acquired(0, block, bytes, caller);
}

void tracker_allocated(void *block, size_t bytes, const struct caller *caller,
                       enum known_address known)
{
    if (!exact_try_allocation(block, bytes, caller, known))
        allocate_any_block(block, bytes, caller, known);
}

/* The countdown of a thread that is in the allocator is empty, so its block is not usual. */
void *tracker_record(void *block, size_t bytes)
{
    const struct caller caller = CALLER();
    if (LIKELY(block) && UNLIKELY(!exact_try_allocation(block, bytes, &caller, KNOWN_IS_STALE)) &&
        !this_thread.is_in_allocator)
        allocate_any_block(block, bytes, &caller, KNOWN_IS_STALE);
    return block;
}

static __attribute__((noinline)) void free_any_block(void *block)
{
    controls_tell_releasing(block, false);
    struct event event = begin_event(false, block);
    struct block removed;
    if (event.thread && blocks_remove(event.thread->tracker, (uintptr_t)block, &removed))
        charge_any_free(event, (uintptr_t)block, removed);
    else if (event.thread)
        count_unknown_free(event.thread->tracker);
    end_event(event);
}

void tracker_freeing(void *block)
{
    if (UNLIKELY(!exact_try_free(block)))
        free_any_block(block);
}

static __attribute__((noinline)) void begin_any_move(void *block, struct move *move)
{
    controls_tell_releasing(block, true);
    struct event event = begin_event(false, block);
    if (event.thread && UNLIKELY(event.thread->tracker->options.find_lost)) {
        move->gate = &event.thread->tracker->moves;
        gate_enter(move->gate);
    }
    this_thread.is_moving_block = true;
    if (event.thread && blocks_remove(event.thread->tracker, move->address, &move->block))
        move->tracker = event.thread->tracker;
    else
        this_thread.is_moving_block = false;
    end_event(event);
}

void tracker_move_begin(void *block, struct move *move)
{
    *move = (struct move){.address = (uintptr_t)block};
    if (block && !exact_try_move_begin(block, move))
        begin_any_move(block, move);
}

static ALWAYS_INLINE void count_move(struct event event, const struct move *move, uintptr_t address,
                                     size_t bytes, const struct caller *caller,
                                     enum known_address known)
{
    struct tracker *tracker = event.thread->tracker;
    bool was_known = move->tracker == tracker;
    if (UNLIKELY(!address && bytes)) {
        if (was_known)
            charge_insert(event, move->address, move->block, known);
        return;
    }
    if (UNLIKELY(tracker->options.realloc == HEAPTALLY_REALLOC_ORIGIN) && address &&
        move->address) {
        if (was_known) {
            charge_resize(event, move, address, bytes, caller, known);
            return;
        }
        /* A reallocated block is not sampled again. But the hooks subtract its size from the
         * countdown when no sample is due, so spend the draw when one is, or later blocks would be
         * favoured. */
        if (tracker->options.mode == HEAPTALLY_MODE_SAMPLE) {
            if (!event.is_nested)
                sampler_draw(event.thread, bytes);
            return;
        }
    }
    if (was_known)
        charge_any_free(event, move->address, move->block);
    else if (move->address)
        count_unknown_free(tracker);
    if (!address)
        return;
    uint32_t account = count_allocation(event, address, bytes, caller, known);
    if (!tracker->sums_are_private) {
        if (was_known)
            charge_sampled_realloc(event, move, address, bytes, caller);
    } else if (LIKELY(account && move->address)) {
        shapes_count_realloc(tracker, account, charge_moved_bytes(move, address, bytes));
    }
}

static __attribute__((noinline)) void end_any_move(const struct move *move, void *block,
                                                   size_t bytes, const struct caller *caller,
                                                   enum known_address known)
{
    struct event event = begin_event(block != NULL, NULL);
    if (LIKELY(event.thread))
        count_move(event, move, (uintptr_t)block, bytes, caller, known);
    SIGNAL_FENCE();
    this_thread.is_moving_block = false;
    if (UNLIKELY(move->gate))
        gate_leave(move->gate);
    end_event(event);
    controls_tell_acquired(move->address, block, bytes, caller);
}

void tracker_move_end(const struct move *move, void *block, size_t bytes,
                      const struct caller *caller, enum known_address known)
{
    bool began_as_usual = move->block.account && !move->block.draw;
    if (!began_as_usual || !exact_try_move_end(move, block, bytes, caller, known))
        end_any_move(move, block, bytes, caller, known);
}

void tracker_settle(const struct caller *caller)
{
    struct thread *thread = tracker_enter_quickly();
    if (!thread)
        return;
    if (!peak_is_over_ceiling(thread->record) || !peak_try_rise(thread->record))
        peak_settle(thread, caller);
    tracker_leave();
}
