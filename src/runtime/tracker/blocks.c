#include "runtime/tracker/blocks.h"

#include "runtime/tracker/shrink.h"

#include <sys/param.h>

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

/* Takes up to *count groups of words, each of so many bytes, and says how many it took. NULL if
 * there is no memory. They come from the thread's own page, so that threads share no cache line by
 * chance. Each span has pages of its own, so that the links in coarser words do not keep finer ones
 * resident. */
static ALWAYS_INLINE uint64_t *take_words(struct thread *thread, unsigned span_bits, size_t bytes,
                                          size_t *count)
{
    uintptr_t *spare_words = &thread->stacks->spare_words[(span_bits >= BLOCK_USUAL_SPAN_BITS) +
                                                          (span_bits >= BLOCK_QUARTER_SPAN_BITS)];
    for (;;) {
        uintptr_t spare = *spare_words;
        uintptr_t start = (spare + bytes - 1) & ~(bytes - 1);
        if (UNLIKELY(start % WORD_PAGE_BYTES == 0))
            start = (uintptr_t)arena_allocate(&thread->tracker->word_pages, WORD_PAGE_BYTES);
        size_t room =
            start ? (WORD_PAGE_BYTES - start % WORD_PAGE_BYTES) >> arch_highest_bit(bytes) : 0;
        *count = MIN(*count, room);
        if (UNLIKELY(!start) ||
            LIKELY(arch_local_replace(spare_words, spare, start + *count * bytes)))
            return (uint64_t *)start;
    }
}

static ALWAYS_INLINE uint64_t link_to(const uint64_t *finer, unsigned finer_bits)
{
    return finer_bits == BLOCK_QUARTER_SPAN_BITS ? block_quartered_word(finer)
                                                 : block_split_word(finer);
}

static ALWAYS_INLINE bool is_link_to(uint64_t word, unsigned finer_bits)
{
    return finer_bits == BLOCK_QUARTER_SPAN_BITS
               ? !block_word_is_split(word) && block_word_is_quartered(word)
               : block_word_is_split(word);
}

/* Moves the entry in a place down to finer words, which are NULL if there was no memory. If that
 * entry changes meanwhile, nothing happens, and the few words are lost. */
static ALWAYS_INLINE bool move_down(struct thread *thread, const struct block_place *place,
                                    uint64_t *finer, unsigned span_bits, unsigned finer_bits)
{
    if (UNLIKELY(!finer))
        return false;
    uint64_t *slot = block_finer_word(finer, span_bits, finer_bits, place->word);
    while (UNLIKELY(!shared_replace(slot, 0, place->word))) {
        if (!shrink_wait(thread->tracker))
            return false;
    }
    if (UNLIKELY(!shared_replace(place->slot, place->word, link_to(finer, finer_bits))))
        STORE(*slot, 0);
    return true;
}

static ALWAYS_INLINE bool split_below_top(struct thread *thread, const struct block_place *place)
{
    unsigned finer_bits = block_span_after_split(place->span_bits);
    size_t bytes = sizeof(uint64_t) << (place->span_bits - finer_bits), count = 1;
    return move_down(thread, place, take_words(thread, finer_bits, bytes, &count), place->span_bits,
                     finer_bits);
}

/* A heap that grows by small blocks needs the same split for one top-level word after the other,
 * and several cost little more than one. So if the word before this one is split in the same way,
 * the empty ones that follow in its cache line are split too. Words count down as addresses count
 * up. */
static ALWAYS_INLINE bool split_top(struct thread *thread, const struct block_place *place,
                                    unsigned finer_bits)
{
    enum { WORDS_PER_LINE = CACHE_LINE_BYTES / sizeof(uint64_t) };
    size_t bytes = sizeof(uint64_t) << (BLOCK_TOP_SPAN_BITS - finer_bits);
    size_t index = place->offset >> BLOCK_TOP_SPAN_BITS, ahead = 0;
    if (index + 1 < BLOCK_REGION_WORDS && is_link_to(LOAD(place->slot[1]), finer_bits)) {
        while (ahead < index % WORDS_PER_LINE && !LOAD(*(place->slot - 1 - ahead)))
            ahead++;
    }
    size_t count = 1 + ahead;
    uint64_t *finer = take_words(thread, finer_bits, bytes, &count);
    for (size_t i = 1; i < count; i++)
        shared_replace(place->slot - i, 0, link_to(finer + i * bytes / sizeof *finer, finer_bits));
    return move_down(thread, place, finer, BLOCK_TOP_SPAN_BITS, finer_bits);
}

/* Makes way for a block of this size. False if there is no memory. */
static ALWAYS_INLINE bool make_way(struct thread *thread, const struct block_place *place,
                                   uint64_t bytes)
{
    if (UNLIKELY(place->word == BLOCK_SEALED_WORD))
        return shrink_wait(thread->tracker);
    if (place->span_bits != BLOCK_TOP_SPAN_BITS)
        return split_below_top(thread, place);
    if (bytes >= LEAST_QUARTERED_BYTES && bytes == place->word >> BLOCK_ENTRY_BYTES_SHIFT)
        return split_top(thread, place, BLOCK_QUARTER_SPAN_BITS);
    return split_top(thread, place, BLOCK_USUAL_SPAN_BITS);
}

enum blocks_result blocks_insert_entry(struct thread *thread, uintptr_t address, uint64_t owner,
                                       uint64_t bytes)
{
    struct block_region *region = blocks_find_region(thread->tracker, address);
    if (UNLIKELY(!region) && !(region = find_or_add_region(thread->tracker, address)))
        return BLOCKS_NO_MEMORY;
    for (;;) {
        struct block_place place = blocks_locate(region, address);
        if (!place.word) {
            if (LIKELY(blocks_fill(&place, owner, bytes)))
                return BLOCKS_DONE;
        } else if (UNLIKELY(blocks_is_at(&place))) {
            return BLOCKS_ALREADY_THERE;
        } else if (UNLIKELY(!make_way(thread, &place, bytes))) {
            return BLOCKS_NO_MEMORY;
        }
    }
}

enum blocks_result blocks_insert(struct thread *thread, uintptr_t address, struct block block)
{
    struct tracker *tracker = thread->tracker;
    enum blocks_result result;
    if (tracker->options.mode == HEAPTALLY_MODE_SAMPLE)
        result = sparse_contains(tracker, address) ? BLOCKS_ALREADY_THERE : BLOCKS_DONE;
    else if (blocks_fits_entry(&block))
        return blocks_insert_entry(thread, address, blocks_owner_of(&block), block.bytes);
    else
        result = blocks_insert_entry(thread, address, block_entry_owner(BLOCK_IS_SPARSE, 0), 0);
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
