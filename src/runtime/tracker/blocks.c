#include "runtime/tracker/blocks.h"

#include "runtime/tracker/shrink.h"

enum {
    WORD_PAGE_BYTES = 4096,
    /* With smaller blocks, the quarters would be split again so often that they save nothing. */
    LEAST_QUARTERED_BYTES = 81,
};

/* A thread that loses the race leaks its mapping, of which only one page is resident. */
static __attribute__((noinline)) struct block_region *find_or_add_region(struct tracker *tracker,
                                                                         uintptr_t address)
{
    struct block_region **bucket = blocks_region_bucket(tracker->blocks, address);
    struct block_region *added = NULL;
    for (;;) {
        struct block_region *first = LOAD_ACQUIRE(*bucket);
        struct block_region *found = blocks_find_region(tracker, address);
        if (found)
            return found;
        if (!added)
            added = memory_map(&tracker->memory, BLOCK_REGION_RECORD_BYTES,
                               tracker->word_pages.inheritance);
        if (!added)
            return NULL;
        added->last_address = address | (BLOCK_REGION_BYTES - 1);
        added->next = first;
        if (REPLACE(*bucket, first, added))
            break;
    }
    while (!REPLACE(tracker->newest_region, added->older, added)) {
    }
    return added;
}

/* Takes the words from the thread's own page, so that threads share no cache line by chance. Each
 * span has pages of its own, so that the links in coarser words do not keep finer ones resident. */
static uint64_t *take_words(struct thread *thread, unsigned span_bits, size_t bytes)
{
    uintptr_t *spare_words = &thread->stacks->spare_words[(span_bits >= BLOCK_USUAL_SPAN_BITS) +
                                                          (span_bits >= BLOCK_QUARTER_SPAN_BITS)];
    for (;;) {
        uintptr_t spare = *spare_words;
        uintptr_t start = (spare + bytes - 1) & ~(bytes - 1);
        if (start % WORD_PAGE_BYTES == 0)
            start = (uintptr_t)arena_allocate(&thread->tracker->word_pages, WORD_PAGE_BYTES);
        if (!start || arch_local_replace(spare_words, spare, start + bytes))
            return (uint64_t *)start;
    }
}

/* Moves another block's entry one level down. If that entry changes meanwhile, nothing happens,
 * and the few words are lost. */
static bool split(struct thread *thread, const struct block_place *place, uint64_t new_bytes)
{
    bool quarters = place->span_bits == BLOCK_TOP_SPAN_BITS && new_bytes >= LEAST_QUARTERED_BYTES &&
                    new_bytes == place->word >> BLOCK_ENTRY_BYTES_SHIFT;
    unsigned bits = quarters ? BLOCK_QUARTER_SPAN_BITS : block_span_after_split(place->span_bits);
    uint64_t *finer = take_words(thread, bits, sizeof *finer << (place->span_bits - bits));
    if (!finer)
        return false;
    uint64_t *slot = block_finer_word(finer, place->span_bits, bits, place->word);
    while (!shared_replace(slot, 0, place->word)) {
        if (!shrink_wait(thread->tracker))
            return false;
    }
    if (!shared_replace(place->slot, place->word,
                        quarters ? block_quartered_word(finer) : block_split_word(finer)))
        STORE(*slot, 0);
    return true;
}

static enum blocks_result insert_entry(struct thread *thread, uintptr_t address, uint64_t owner,
                                       uint64_t bytes)
{
    for (struct block_place place;;) {
        if (UNLIKELY(!blocks_locate_anywhere(thread->tracker, address, &place))) {
            if (!find_or_add_region(thread->tracker, address))
                return BLOCKS_NO_MEMORY;
            continue;
        }
        if (blocks_is_at(&place))
            return BLOCKS_ALREADY_THERE;
        if (place.word && !(place.word == BLOCK_SEALED_WORD ? shrink_wait(thread->tracker)
                                                            : split(thread, &place, bytes)))
            return BLOCKS_NO_MEMORY;
        if (!place.word && shared_replace(place.slot, 0, block_entry(place.offset, owner, bytes)))
            return BLOCKS_DONE;
    }
}

enum blocks_result blocks_insert(struct thread *thread, uintptr_t address, struct block block)
{
    struct tracker *tracker = thread->tracker;
    enum blocks_result result;
    if (tracker->options.mode == HEAPTALLY_MODE_SAMPLE)
        result = sparse_contains(tracker, address) ? BLOCKS_ALREADY_THERE : BLOCKS_DONE;
    else if (blocks_fits_entry(&block))
        return insert_entry(thread, address, blocks_owner_of(&block), block.bytes);
    else
        result = insert_entry(thread, address, block_entry_owner(BLOCK_IS_SPARSE, 0), 0);
    if (result != BLOCKS_DONE || sparse_insert(tracker, address, &block))
        return result;
    blocks_remove(tracker, address, &block);
    return BLOCKS_NO_MEMORY;
}

bool blocks_contains(const struct tracker *tracker, uintptr_t address)
{
    struct block_region *region = blocks_find_region(tracker, address);
    if (!region)
        return sparse_contains(tracker, address);
    struct block_place place = blocks_locate(region, address);
    return blocks_is_at(&place);
}

bool blocks_find(const struct tracker *tracker, uintptr_t address, struct block *block)
{
    struct block_region *region = blocks_find_region(tracker, address);
    if (region) {
        struct block_place place = blocks_locate(region, address);
        if (!blocks_is_at(&place))
            return false;
        *block = block_from_entry(place.word);
        if (block_entry_kind(place.word) != BLOCK_IS_SPARSE)
            return true;
    }
    return sparse_find(tracker, address, block);
}
