/* Exact mode's usual events: a block with a stack and no label, its free and its move.
 *
 * When one of these functions refuses, it has changed nothing, and the event is for
 * runtime/tracker/events.h. The functions there try these first, so a hook needs to call them only
 * to save a call. */
#pragma once

#include "runtime/tracker/charge.h"

/* Finds the place of a block. That of NULL, if any, is empty. Returns the tracker, and must then be
 * followed by tracker_leave. Refuses in other modes, for a thread that is new or busy, and in a
 * child of fork, where the block table has been wiped. */
static ALWAYS_INLINE struct tracker *exact_enter(void *block, struct block_place *place)
{
    if (UNLIKELY(this_thread.is_busy))
        return NULL;
    this_thread.is_busy = true;
    SIGNAL_FENCE();
    struct tracker *tracker = this_thread.exact_tracker;
    if (LIKELY(tracker) && LIKELY(!arch_is_set(&controls.detours)) &&
        LIKELY(blocks_locate_quickly((uintptr_t)block, place)))
        return tracker;
    this_thread.is_busy = false;
    return NULL;
}

static ALWAYS_INLINE bool exact_try_allocation(void *block, size_t bytes,
                                               const struct caller *caller,
                                               enum known_address known)
{
    struct block_place place;
    struct tracker *tracker = exact_enter(block, &place);
    if (UNLIKELY(!tracker))
        return false;
    bool is_usual = sampler_try_skip(bytes);
    if (LIKELY(is_usual))
        charge_usual_allocation(tracker, (uintptr_t)block, &place, bytes, caller, known);
    tracker_leave();
    return is_usual;
}

/* Takes the entry in a place out of the table, if it is the block's and of the usual kind. */
static ALWAYS_INLINE bool exact_remove(const struct block_place *place)
{
    return LIKELY(blocks_holds(place, BLOCK_OF_ACCOUNT)) &&
           LIKELY(shared_replace(place->slot, place->word, 0));
}

static ALWAYS_INLINE bool exact_try_free(void *block)
{
    struct block_place place;
    struct tracker *tracker = exact_enter(block, &place);
    if (UNLIKELY(!tracker))
        return false;
    bool is_usual = exact_remove(&place);
    if (LIKELY(is_usual))
        charge_usual_free(tracker, (uintptr_t)block, block_entry_id(place.word),
                          place.word >> BLOCK_ENTRY_BYTES_SHIFT, false);
    tracker_leave();
    return is_usual;
}

static ALWAYS_INLINE bool exact_try_move_begin(void *block, struct move *move)
{
    struct block_place place;
    const struct tracker *tracker = exact_enter(block, &place);
    if (UNLIKELY(!tracker))
        return false;
    this_thread.is_moving_block = true;
    bool is_usual = exact_remove(&place);
    if (LIKELY(is_usual))
        *move = (struct move){.address = (uintptr_t)block,
                              .tracker = tracker,
                              .block = {.bytes = place.word >> BLOCK_ENTRY_BYTES_SHIFT,
                                        .account = block_entry_id(place.word)}};
    else
        this_thread.is_moving_block = false;
    tracker_leave();
    return is_usual;
}

/* For the move of a block that has an account and stands for itself alone. */
static ALWAYS_INLINE bool exact_try_move_end(const struct move *move, void *block, size_t bytes,
                                             const struct caller *caller, enum known_address known)
{
    struct block_place place;
    struct tracker *tracker = LIKELY(block) ? exact_enter(block, &place) : NULL;
    if (UNLIKELY(!tracker))
        return false;
    bool is_usual = LIKELY(tracker == move->tracker) && sampler_try_skip(bytes);
    if (LIKELY(is_usual)) {
        uintptr_t address = (uintptr_t)block;
        charge_usual_free(tracker, move->address, move->block.account, move->block.bytes, true);
        uint32_t account = charge_usual_allocation(tracker, address, &place, bytes, caller, known);
        if (LIKELY(account))
            shapes_count_realloc(tracker, account, charge_moved_bytes(move, address, bytes));
        charge_settle_floor(false);
        SIGNAL_FENCE();
        this_thread.is_moving_block = false;
    }
    tracker_leave();
    return is_usual;
}
