/* Count mode's usual events: an unsampled block, its free and its move.
 *
 * A thread's events on its own blocks do not mark it busy. Each of their writes is one instruction,
 * so a signal handler may allocate in between. When one refuses it has changed nothing, and the
 * event is for runtime/tracker/events.h. */
#pragma once

#include "runtime/tracker/blocks.h"
#include "runtime/tracker/events.h"
#include "runtime/tracker/peak.h"
#include "runtime/tracker/sampler.h"

static ALWAYS_INLINE void fast_count_allocation(struct format_thread *record, int64_t bytes,
                                                int64_t blocks)
{
    arch_local_add(&record->allocated_bytes, bytes);
    arch_local_add(&record->allocated_blocks, blocks);
    arch_local_add(&record->kept_bytes, bytes);
}

static ALWAYS_INLINE void fast_count_own_free(struct format_thread *record, int64_t bytes,
                                              int64_t blocks, bool is_temporary)
{
    if (is_temporary)
        arch_local_add(&record->temporary_blocks, blocks);
    arch_local_subtract(&record->kept_bytes, bytes);
    arch_local_add(&record->freed_blocks, blocks);
}

/* The block count changes last: once it is 0, a dead thread may be folded. */
static ALWAYS_INLINE void fast_count_remote_free(struct thread *thread, uint32_t owner,
                                                 int64_t bytes, int64_t blocks)
{
    struct format_thread *record = tracker_thread(thread->tracker, owner);
    _Static_assert(offsetof(struct format_thread, remote_freed_bytes) % 16 == 0,
                   "it starts a pair");
    shared_add_pair(&record->remote_freed_bytes, bytes, blocks);
    peak_note_remote_free(thread, bytes);
}

enum fast_result {
    FAST_REFUSED,
    FAST_DONE,
    FAST_UNSETTLED, /* Done, but tracker_settle is due. */
};

/* After kept_bytes has risen. A signal handler leaves the peak to the event that it interrupted. */
static ALWAYS_INLINE enum fast_result fast_follow_rise(struct format_thread *record)
{
    if (LIKELY(!peak_is_over_ceiling(record)) || UNLIKELY(this_thread.is_busy))
        return FAST_DONE;
    this_thread.is_busy = true;
    SIGNAL_FENCE();
    bool has_risen = peak_try_rise(record);
    tracker_leave();
    return LIKELY(has_risen) ? FAST_DONE : FAST_UNSETTLED;
}

/* For a block that has entered the table. */
static ALWAYS_INLINE enum fast_result fast_count_entered(uintptr_t address, size_t bytes)
{
    struct format_thread *record = this_thread.record;
    this_thread.last_block = address;
    fast_count_allocation(record, (int64_t)bytes, FORMAT_ONE_BLOCK);
    return fast_follow_rise(record);
}

/* Call this only after sampler_skips has returned true for the block. */
static ALWAYS_INLINE enum fast_result fast_allocate(uintptr_t address, size_t bytes)
{
    struct block_place place;
    if (UNLIKELY(!blocks_locate_quickly(address, &place) ||
                 !blocks_fill(&place, this_thread.owner, bytes)))
        return FAST_REFUSED;
    return fast_count_entered(address, bytes);
}

/* After fast_allocate has refused, which is mostly for another block in the way. */
static ALWAYS_INLINE enum fast_result fast_allocate_crowded(uintptr_t address, size_t bytes)
{
    struct thread *thread = tracker_enter_quickly();
    if (UNLIKELY(!thread))
        return FAST_REFUSED;
    enum blocks_result result = blocks_insert_entry(thread, address, this_thread.owner, bytes);
    tracker_leave();
    return LIKELY(result == BLOCKS_DONE) ? fast_count_entered(address, bytes) : FAST_REFUSED;
}

/* Whether the place holds the entry of an unsampled block of the calling thread. */
static ALWAYS_INLINE bool fast_is_own(const struct block_place *place)
{
    uint64_t difference = place->word ^ block_entry(place->offset, this_thread.owner, 0);
    return difference << (64 - BLOCK_ENTRY_BYTES_SHIFT) == 0;
}

/* The first half of a move, for such a block. Returns whether it has left the table. */
static ALWAYS_INLINE bool fast_move_begin(uintptr_t address, struct block_place *place)
{
    return LIKELY(blocks_locate_quickly(address, place)) && LIKELY(fast_is_own(place)) &&
           LIKELY(shared_replace(place->slot, place->word, 0));
}

/* The second half, after sampler_skips has returned true. A block that stays needs no search. */
static ALWAYS_INLINE enum fast_result fast_move_end(uintptr_t old_address, uint64_t *old_slot,
                                                    uint64_t old_entry, uintptr_t address,
                                                    size_t bytes)
{
    struct block_place place = {.offset = old_entry, .slot = old_slot};
    if ((address != old_address && UNLIKELY(!blocks_locate_quickly(address, &place))) ||
        UNLIKELY(!blocks_fill(&place, this_thread.owner, bytes)))
        return FAST_REFUSED;
    struct format_thread *record = this_thread.record;
    if (old_address == this_thread.last_block)
        arch_local_add(&record->temporary_blocks, FORMAT_ONE_BLOCK);
    this_thread.last_block = address;
    int64_t growth = (int64_t)(bytes - (old_entry >> BLOCK_ENTRY_BYTES_SHIFT));
    arch_local_add(&record->allocated_bytes, (int64_t)bytes);
    arch_local_add(&record->allocated_blocks, FORMAT_ONE_BLOCK);
    arch_local_add(&record->kept_bytes, growth);
    arch_local_add(&record->freed_blocks, FORMAT_ONE_BLOCK);
    return UNLIKELY(peak_is_under_floor(record)) ? FAST_UNSETTLED : fast_follow_rise(record);
}

static ALWAYS_INLINE enum fast_result fast_count_removed(uintptr_t address, uint64_t entry)
{
    struct format_thread *record = this_thread.record;
    bool is_temporary = address == this_thread.last_block;
    if (is_temporary)
        this_thread.last_block = 0;
    fast_count_own_free(record, (int64_t)(entry >> BLOCK_ENTRY_BYTES_SHIFT), FORMAT_ONE_BLOCK,
                        is_temporary);
    return UNLIKELY(peak_is_under_floor(record)) ? FAST_UNSETTLED : FAST_DONE;
}

/* For a place that is not the thread's own. The thread is busy meanwhile, because a signal handler
 * that forks has to know that the owner's record is in use. */
static ALWAYS_INLINE enum fast_result fast_free_remote(const struct block_place *place)
{
    if (UNLIKELY(!blocks_holds(place, BLOCK_OF_THREAD) || this_thread.is_busy))
        return FAST_REFUSED;
    this_thread.is_busy = true;
    SIGNAL_FENCE();
    uint64_t entry = place->word;
    if (UNLIKELY(!REPLACE(*place->slot, entry, 0))) {
        tracker_leave();
        return FAST_REFUSED;
    }
    fast_count_remote_free(this_thread.thread, block_entry_id(entry),
                           (int64_t)(entry >> BLOCK_ENTRY_BYTES_SHIFT), FORMAT_ONE_BLOCK);
    bool is_unsettled = peak_is_under_floor(this_thread.record);
    tracker_leave();
    return UNLIKELY(is_unsettled) ? FAST_UNSETTLED : FAST_DONE;
}

/* Takes the unsampled block of another thread out of the table, as tracker_move_begin would. */
static ALWAYS_INLINE bool fast_remote_move_begin(uintptr_t address, struct move *move)
{
    struct thread *thread = tracker_enter_quickly();
    if (UNLIKELY(!thread))
        return false;
    struct block_place place;
    bool is_removed = blocks_locate_quickly(address, &place) &&
                      blocks_holds(&place, BLOCK_OF_THREAD) && !fast_is_own(&place) &&
                      shared_replace(place.slot, place.word, 0);
    if (LIKELY(is_removed))
        *move = (struct move){address, thread->tracker, block_from_entry(place.word), NULL};
    tracker_leave();
    return is_removed;
}

/* Counts that block as freed. Refuses if a signal handler has forked since. */
static ALWAYS_INLINE bool fast_count_remote_move(const struct move *move)
{
    struct thread *thread = tracker_enter_quickly();
    if (UNLIKELY(!thread))
        return false;
    bool is_same_tracker = thread->tracker == move->tracker;
    if (LIKELY(is_same_tracker))
        fast_count_remote_free(thread, move->block.thread, (int64_t)move->block.bytes,
                               FORMAT_ONE_BLOCK);
    tracker_leave();
    return is_same_tracker;
}

static ALWAYS_INLINE enum fast_result fast_free_own(uintptr_t address,
                                                    const struct block_place *place)
{
    if (UNLIKELY(!shared_replace(place->slot, place->word, 0)))
        return FAST_REFUSED;
    return fast_count_removed(address, place->word);
}

static ALWAYS_INLINE enum fast_result fast_free(uintptr_t address)
{
    struct block_place place;
    if (!blocks_locate_quickly(address, &place))
        return FAST_REFUSED;
    return LIKELY(fast_is_own(&place)) ? fast_free_own(address, &place) : fast_free_remote(&place);
}

/* These two also run the sampler and settle the peak, for callers that can afford a stack frame. */
static ALWAYS_INLINE bool fast_try_allocation(void *block, size_t bytes,
                                              const struct caller *caller)
{
    if (!sampler_try_skip(bytes))
        return false;
    enum fast_result result =
        fast_allocate((uintptr_t)block, bytes) ?: fast_allocate_crowded((uintptr_t)block, bytes);
    if (result == FAST_REFUSED)
        sampler_undo_skip(bytes);
    if (result == FAST_UNSETTLED)
        tracker_settle(caller);
    return result != FAST_REFUSED;
}

static ALWAYS_INLINE bool fast_try_free(void *block)
{
    enum fast_result result = fast_free((uintptr_t)block);
    if (result == FAST_UNSETTLED)
        tracker_settle(NULL);
    return result != FAST_REFUSED;
}
