/* Count mode's usual events: an unsampled block, and its free by the thread that allocated it.
 *
 * These do not mark the thread busy. Each of their writes is one instruction, so a signal handler
 * may allocate in between. When one returns false it has changed nothing, and the event is for
 * tracker/events.h. */
#pragma once

#include "tracker/blocks.h"
#include "tracker/events.h"
#include "tracker/peak.h"
#include "tracker/sampler.h"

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

/* How hard to try: the latest region and two levels of it, or the whole dense table. */
enum fast_reach { FAST_NEAR, FAST_FAR };

static ALWAYS_INLINE bool fast_locate(uintptr_t address, enum fast_reach reach,
                                      struct block_place *place)
{
    struct block_region *region = this_thread.region;
    uint64_t offset = region->last_address - address;
    if (LIKELY(offset >> BLOCK_REGION_BITS == 0)) {
        *place = blocks_locate_offset(region, offset, reach == FAST_FAR ? BLOCK_LEVELS : 2);
        return true;
    }
    const struct thread *thread = reach == FAST_FAR ? this_thread.thread : NULL;
    if (!thread || thread->tracker != tracker_current())
        return false;
    region = blocks_find_region(thread->tracker, address);
    if (region)
        *place = blocks_locate(region, address, BLOCK_LEVELS);
    return region;
}

/* For a block that sampler_skips let through. Afterwards, check peak_is_over_ceiling. */
static ALWAYS_INLINE bool fast_allocate(uintptr_t address, size_t bytes, enum fast_reach reach)
{
    struct block_place place;
    uint64_t empty = 0;
    if (!fast_locate(address, reach, &place) ||
        UNLIKELY(!REPLACE(*place.slot, empty, block_entry(place.offset, this_thread.owner, bytes))))
        return false;
    this_thread.last_block = address;
    fast_count_allocation(this_thread.record, (int64_t)bytes, FORMAT_ONE_BLOCK);
    return true;
}

/* Afterwards, check peak_is_under_floor. */
static ALWAYS_INLINE bool fast_free(uintptr_t address, enum fast_reach reach)
{
    struct block_place place;
    if (!fast_locate(address, reach, &place))
        return false;
    uint64_t bytes = place.word >> BLOCK_ENTRY_BYTES_SHIFT;
    uint64_t expected = block_entry(place.offset, this_thread.owner, bytes);
    if ((reach == FAST_NEAR && UNLIKELY(block_word_is_split(place.word))) ||
        UNLIKELY(!REPLACE(*place.slot, expected, 0)))
        return false;
    bool is_temporary = address == this_thread.last_block;
    if (is_temporary)
        this_thread.last_block = 0;
    fast_count_own_free(this_thread.record, (int64_t)bytes, FORMAT_ONE_BLOCK, is_temporary);
    return true;
}

/* The two events with all that comes before and after, for callers that can afford a frame. */
static ALWAYS_INLINE bool fast_try_allocation(void *block, size_t bytes,
                                              const struct caller *caller)
{
    if (!sampler_skips(bytes) || !fast_allocate((uintptr_t)block, bytes, FAST_FAR)) {
        sampler_undo_skip(bytes);
        return false;
    }
    if (peak_is_over_ceiling(this_thread.record))
        tracker_settle(caller);
    return true;
}

static ALWAYS_INLINE bool fast_try_free(void *block)
{
    if (!fast_free((uintptr_t)block, FAST_FAR))
        return false;
    if (peak_is_under_floor(this_thread.record))
        tracker_settle(NULL);
    return true;
}
