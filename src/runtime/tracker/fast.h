/* Count mode's usual events: an unsampled block, and its free by the thread that allocated it.
 *
 * These do not mark the thread busy. Each of their writes is one instruction, so a signal handler
 * may allocate in between. When one refuses it has changed nothing, and the event is for
 * runtime/tracker/events.h. */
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

/* FAST_NEAR searches only two levels of the latest region, and FAST_FAR the whole dense table. */
enum fast_reach { FAST_NEAR, FAST_FAR };

enum fast_result {
    FAST_REFUSED,
    FAST_DONE,
    FAST_UNSETTLED, /* Done, but tracker_settle is due. */
};

/* Finds the offset and the slot. */
static ALWAYS_INLINE bool fast_locate(uintptr_t address, enum fast_reach reach,
                                      struct block_place *place)
{
    struct block_region *region = this_thread.region;
    uint64_t offset = region->last_address - address;
    if (UNLIKELY(offset >= BLOCK_REGION_BYTES)) {
        const struct thread *thread = reach == FAST_FAR ? this_thread.thread : NULL;
        if (!thread || thread->tracker != tracker_current())
            return false;
        region = blocks_find_region(thread->tracker, address);
        if (!region)
            return false;
    }
    *place = reach == FAST_FAR ? blocks_locate(region, address) : blocks_top_place(region, offset);
    if (reach == FAST_NEAR && LIKELY(block_word_is_split(place->word)))
        place->slot = blocks_usual_slot(place->word, offset);
    return true;
}

/* Call this only after sampler_skips has returned true for the block. */
static ALWAYS_INLINE enum fast_result fast_allocate(uintptr_t address, size_t bytes,
                                                    enum fast_reach reach)
{
    struct block_place place;
    uint64_t empty = 0;
    if (!fast_locate(address, reach, &place) ||
        UNLIKELY(!REPLACE(*place.slot, empty, block_entry(place.offset, this_thread.owner, bytes))))
        return FAST_REFUSED;
    struct format_thread *record = this_thread.record;
    this_thread.last_block = address;
    fast_count_allocation(record, (int64_t)bytes, FORMAT_ONE_BLOCK);
    return UNLIKELY(peak_is_over_ceiling(record)) ? FAST_UNSETTLED : FAST_DONE;
}

static ALWAYS_INLINE enum fast_result fast_free(uintptr_t address, enum fast_reach reach)
{
    struct block_place place;
    if (!fast_locate(address, reach, &place))
        return FAST_REFUSED;
    /* The size is taken from the word. All else must be as expected, the split bit too. */
    const uint64_t size_bits = (uint64_t)BLOCK_ENTRY_MAX_BYTES << BLOCK_ENTRY_BYTES_SHIFT;
    uint64_t word = LOAD(*place.slot);
    uint64_t entry = (word & size_bits) | block_entry(place.offset, this_thread.owner, 0);
    if ((reach == FAST_FAR && word != entry) || UNLIKELY(!REPLACE(*place.slot, entry, 0)))
        return FAST_REFUSED;
    struct format_thread *record = this_thread.record;
    bool is_temporary = address == this_thread.last_block;
    if (is_temporary)
        this_thread.last_block = 0;
    fast_count_own_free(record, (int64_t)(entry >> BLOCK_ENTRY_BYTES_SHIFT), FORMAT_ONE_BLOCK,
                        is_temporary);
    return UNLIKELY(peak_is_under_floor(record)) ? FAST_UNSETTLED : FAST_DONE;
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
