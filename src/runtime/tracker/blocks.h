/* Changes the table of live blocks, without a lock. shared/heap/block_table.h describes it. */
#pragma once

#include "runtime/tracker/sparse.h"

enum blocks_result { BLOCKS_DONE, BLOCKS_ALREADY_THERE, BLOCKS_NO_MEMORY };

/* Passes a block to an out-of-line function. Copying the struct as a whole would make the compiler
 * keep the block in memory on the usual path too, where wide loads then wait for narrow stores. */
#define BLOCK_COPY(from) ((struct block){(from).bytes, (from).draw, (from).account, (from).thread})

static ALWAYS_INLINE bool blocks_region_has(const struct block_region *region, uintptr_t address)
{
    return region->last_address - address < BLOCK_REGION_BYTES;
}

static ALWAYS_INLINE struct block_region **blocks_region_bucket(struct block_table *table,
                                                                uintptr_t address)
{
    return &table->regions[(address >> BLOCK_REGION_BITS) % BLOCK_REGION_BUCKETS];
}

/* Makes the region of the address the thread's latest. NULL if no block was ever near the
 * address. */
static ALWAYS_INLINE struct block_region *blocks_switch_region(struct block_table *table,
                                                               uintptr_t address)
{
    struct block_region *region = LOAD_ACQUIRE(*blocks_region_bucket(table, address));
    while (LIKELY(region) && UNLIKELY(!blocks_region_has(region, address)))
        region = region->next;
    if (LIKELY(region))
        this_thread.region = region;
    return region;
}

static ALWAYS_INLINE struct block_region *blocks_find_region(const struct tracker *tracker,
                                                             uintptr_t address)
{
    struct block_region *region = this_thread.region;
    return LIKELY(blocks_region_has(region, address))
               ? region
               : blocks_switch_region(tracker->blocks, address);
}

/* Where a block's entry is, or belongs. */
struct block_place {
    uint64_t offset;
    uint64_t *slot;
    uint64_t word; /* What the slot held. */
    unsigned span_bits;
};

static ALWAYS_INLINE struct block_place blocks_top_place(struct block_region *region,
                                                         uint64_t offset)
{
    uint64_t *slot = &region->words[offset >> BLOCK_TOP_SPAN_BITS];
    return (struct block_place){offset, slot, LOAD_ACQUIRE(*slot), BLOCK_TOP_SPAN_BITS};
}

static ALWAYS_INLINE void blocks_descend(struct block_place *place, uint64_t *finer,
                                         unsigned finer_bits)
{
    place->slot = block_finer_word(finer, place->span_bits, finer_bits, place->offset);
    place->word = LOAD_ACQUIRE(*place->slot);
    place->span_bits = finer_bits;
}

static ALWAYS_INLINE bool blocks_descend_if_split(struct block_place *place)
{
    if (!block_word_is_split(place->word))
        return false;
    blocks_descend(place, block_words_of_split(place->word),
                   block_span_after_split(place->span_bits));
    return true;
}

/* The levels are unrolled, so that every span is a constant. */
static ALWAYS_INLINE struct block_place blocks_locate_offset(struct block_region *region,
                                                             uint64_t offset)
{
    struct block_place place = blocks_top_place(region, offset);
    if (!blocks_descend_if_split(&place)) {
        if (!block_word_is_quartered(place.word))
            return place;
        blocks_descend(&place, block_words_of_quartered(place.word), BLOCK_QUARTER_SPAN_BITS);
        if (!blocks_descend_if_split(&place))
            return place;
    }
    if (blocks_descend_if_split(&place))
        blocks_descend_if_split(&place);
    return place;
}

/* last_address is not read again: a signal handler may have forked since, which wipes it. */
static ALWAYS_INLINE struct block_place blocks_locate(struct block_region *region,
                                                      uintptr_t address)
{
    return blocks_locate_offset(region, ~address % BLOCK_REGION_BYTES);
}

static ALWAYS_INLINE bool blocks_is_at(const struct block_place *place)
{
    return place->word & BLOCK_ENTRY_KIND_MASK &&
           ((place->word ^ place->offset) & BLOCK_ENTRY_OFFSET_MASK) == 0;
}

/* Whether the block is there, with an entry of this kind. */
static ALWAYS_INLINE bool blocks_holds(const struct block_place *place, enum block_entry_kind kind)
{
    uint64_t difference = place->word ^ block_entry(place->offset, block_entry_owner(kind, 0), 0);
    return (difference & (BLOCK_ENTRY_KIND_MASK | BLOCK_ENTRY_OFFSET_MASK)) == 0;
}

/* For the fast paths. False if they are shut, or if no block was ever near the address. */
static ALWAYS_INLINE bool blocks_locate_quickly(uintptr_t address, struct block_place *place)
{
    struct block_region *region = this_thread.region;
    uint64_t offset = region->last_address - address;
    if (UNLIKELY(offset >= BLOCK_REGION_BYTES)) {
        struct block_table *table = this_thread.blocks;
        if (!address || !table || !(region = blocks_switch_region(table, address)))
            return false;
        offset = ~address % BLOCK_REGION_BYTES;
    }
    *place = blocks_locate_offset(region, offset);
    return true;
}

/* Returns whether the place was empty, and has taken the block. */
static ALWAYS_INLINE bool blocks_fill(const struct block_place *place, uint64_t owner,
                                      uint64_t bytes)
{
    return shared_replace(place->slot, 0, block_entry(place->offset, owner, bytes));
}

static ALWAYS_INLINE uint64_t blocks_owner_of(const struct block *block)
{
    return block->account ? block_entry_owner(BLOCK_OF_ACCOUNT, block->account)
                          : block_entry_owner(BLOCK_OF_THREAD, block->thread);
}

static ALWAYS_INLINE bool blocks_fits_entry(const struct block *block)
{
    return block->bytes <= BLOCK_ENTRY_MAX_BYTES && !block->draw;
}

/* For a block that fits an entry, with its block_entry_owner. */
enum blocks_result blocks_insert_entry(struct thread *thread, uintptr_t address, uint64_t owner,
                                       uint64_t bytes);
enum blocks_result blocks_insert(struct thread *thread, uintptr_t address, struct block block);
bool blocks_contains(const struct tracker *tracker, uintptr_t address);
/* For a block that the calling thread holds. False if the address is not live. */
bool blocks_find(const struct tracker *tracker, uintptr_t address, struct block *block);

/* False if the address is not live. */
static ALWAYS_INLINE bool blocks_remove(struct tracker *tracker, uintptr_t address,
                                        struct block *block)
{
    struct block_region *region = blocks_find_region(tracker, address);
    if (LIKELY(region)) {
        struct block_place place;
        do { /* Another thread may be moving the entry down. */
            place = blocks_locate(region, address);
            if (UNLIKELY(!blocks_is_at(&place)))
                return false;
        } while (UNLIKELY(!shared_replace(place.slot, place.word, 0)));
        if (LIKELY(block_entry_kind(place.word) != BLOCK_IS_SPARSE)) {
            *block = block_from_entry(place.word);
            return true;
        }
    }
    struct block sparse;
    if (!sparse_remove(tracker, address, &sparse))
        return false;
    *block = BLOCK_COPY(sparse);
    return true;
}
