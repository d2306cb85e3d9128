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
    FETCH_ADD(record->remote_freed_bytes, bytes);
    FETCH_ADD(record->remote_freed_blocks, blocks);
    peak_note_remote_free(thread, bytes);
}

/* FAST_NEAR looks only in the latest region of the table. FAST_FAR looks in all, and adds to it. */
enum fast_reach { FAST_NEAR, FAST_FAR };

enum fast_result {
    FAST_REFUSED,
    FAST_DONE,
    FAST_UNSETTLED, /* Done, but tracker_settle is due. */
};

static ALWAYS_INLINE bool fast_locate(uintptr_t address, enum fast_reach reach,
                                      struct block_place *place)
{
    if (reach == FAST_NEAR)
        return blocks_locate_nearby(address, place);
    const struct thread *thread = this_thread.thread;
    return thread && thread->tracker == tracker_current() &&
           blocks_locate_anywhere(thread->tracker, address, place);
}

/* Call this only after sampler_skips has returned true for the block. */
static ALWAYS_INLINE enum fast_result fast_allocate(uintptr_t address, size_t bytes,
                                                    enum fast_reach reach)
{
    struct block_place place;
    if (!fast_locate(address, reach, &place))
        return FAST_REFUSED;
    if (UNLIKELY(!blocks_fill(&place, this_thread.owner, bytes)) &&
        (reach == FAST_NEAR || !tracker_insert_unsampled(address, bytes)))
        return FAST_REFUSED;
    struct format_thread *record = this_thread.record;
    this_thread.last_block = address;
    fast_count_allocation(record, (int64_t)bytes, FORMAT_ONE_BLOCK);
    return UNLIKELY(peak_is_over_ceiling(record)) ? FAST_UNSETTLED : FAST_DONE;
}

/* Whether the place holds the entry of an unsampled block of the calling thread. */
static ALWAYS_INLINE bool fast_is_own(const struct block_place *place)
{
    uint64_t difference = place->word ^ block_entry(place->offset, this_thread.owner, 0);
    return difference << (64 - BLOCK_ENTRY_BYTES_SHIFT) == 0;
}

/* The first half of a move. Returns the entry of such a block, or 0 if it was not removed. */
static ALWAYS_INLINE uint64_t fast_remove_own(uintptr_t address)
{
    struct block_place place;
    if (!fast_locate(address, FAST_NEAR, &place) || UNLIKELY(!fast_is_own(&place)) ||
        UNLIKELY(!shared_replace(place.slot, place.word, 0)))
        return 0;
    return place.word;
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

/* The thread is busy meanwhile, because a signal handler that forks has to know that the owner's
 * record is in use. */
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

static ALWAYS_INLINE enum fast_result fast_free(uintptr_t address, enum fast_reach reach)
{
    struct block_place place;
    if (!fast_locate(address, reach, &place))
        return FAST_REFUSED;
    if (UNLIKELY(!fast_is_own(&place)))
        return fast_free_remote(&place);
    if (UNLIKELY(!shared_replace(place.slot, place.word, 0)))
        return FAST_REFUSED;
    return fast_count_removed(address, place.word);
}

/* These two also run the sampler and settle the peak, for callers that can afford a stack frame. */
static ALWAYS_INLINE bool fast_try_allocation(void *block, size_t bytes,
                                              const struct caller *caller)
{
    enum fast_result result =
        sampler_skips(bytes) ? fast_allocate((uintptr_t)block, bytes, FAST_FAR) : FAST_REFUSED;
    if (result == FAST_REFUSED)
        sampler_undo_skip(bytes);
    if (result == FAST_UNSETTLED)
        tracker_settle(caller);
    return result != FAST_REFUSED;
}

static ALWAYS_INLINE bool fast_try_free(void *block)
{
    enum fast_result result = fast_free((uintptr_t)block, FAST_FAR);
    if (result == FAST_UNSETTLED)
        tracker_settle(NULL);
    return result != FAST_REFUSED;
}
