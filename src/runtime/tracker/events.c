#include "runtime/tracker/events.h"

#include "runtime/tracker/charge.h"
#include "runtime/tracker/lifecycle.h"
#include "runtime/tracker/threads.h"

/* An untracked thread stays out of the profile unless it frees a tracked block. */
static struct thread *admit(bool may_start, void *released)
{
    struct tracker *tracker = may_start ? tracker_start_in_child() : tracker_current();
    if (may_start && this_thread.untracked)
        STORE(controls.has_left_out_blocks, true);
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

static void count_unknown_free(const struct tracker *tracker)
{
    const uint32_t misses_blocks =
        FORMAT_FORKED | FORMAT_ATTACHED | FORMAT_WAS_PAUSED | FORMAT_EXPECTS_UNKNOWN_FREES;
    if (tracker->options.mode != HEAPTALLY_MODE_SAMPLE && !this_thread.untracked &&
        !this_thread.is_in_allocator && !(LOAD(tracker->process->flags) & misses_blocks) &&
        !LOAD(tracker->process->gaps))
        FETCH_ADD(tracker->process->unknown_frees, 1);
}

void tracker_allocated(void *block, size_t bytes, const struct caller *caller,
                       enum known_address known)
{
    struct visit visit = begin_visit(true, NULL);
    if (LIKELY(visit.thread))
        charge_allocation(visit, (uintptr_t)block, bytes, caller, known);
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
            charge_free(visit, (uintptr_t)block, &removed);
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

static ALWAYS_INLINE void count_move(struct visit visit, const struct move *move, uintptr_t address,
                                     size_t bytes, const struct caller *caller,
                                     enum known_address known)
{
    const struct tracker *tracker = visit.thread->tracker;
    bool was_known = move->tracker == tracker;
    if (UNLIKELY(!address && bytes)) {
        if (was_known)
            charge_insert(visit, move->address, move->block, known);
        return;
    }
    if (UNLIKELY(tracker->options.realloc == HEAPTALLY_REALLOC_ORIGIN) && address &&
        move->address) {
        if (was_known) {
            charge_resize(visit, move, address, bytes, caller, known);
            return;
        }
        /* The block has had its chance. But the hooks count it down when it is not due, so a draw
         * must be spent when it is, or the next blocks would be favoured. */
        if (tracker->options.mode == HEAPTALLY_MODE_SAMPLE) {
            if (!visit.is_nested)
                sampler_draw(visit.thread, bytes);
            return;
        }
    }
    if (was_known)
        charge_free(visit, move->address, &move->block);
    else if (move->address)
        count_unknown_free(tracker);
    if (address)
        charge_allocation(visit, address, bytes, caller, known);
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
