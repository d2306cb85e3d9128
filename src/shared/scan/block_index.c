#include "shared/scan/block_index.h"

#include "shared/base/sort.h"

enum { CACHED_PROBES = 1024, MOST_GUESSES = 6, LARGEST_COOKIE_BYTES = 64 };

void block_index_prepare(struct block_index *index)
{
    struct scan_block *items = index->items;
    sort_by_first_word(items, index->count, sizeof *items);
    index->bounds = (struct scan_range){index->count ? items[0].start : UINTPTR_MAX, 0};
    index->latest = 0;
    for (uint32_t i = 0; i < index->count; i++) {
        uint32_t id = i;
        while (id && items[id - 1].end <= items[i].start)
            id = items[id - 1].enclosing;
        items[i].enclosing = id;
        if (items[i].end > index->bounds.end)
            index->bounds.end = items[i].end;
    }
}

/* Where the address would be if the blocks were evenly spaced. It lies between the start of the
 * block before `low` and the start of `high`. */
static size_t interpolate(const struct scan_block *items, size_t low, size_t high,
                          uintptr_t address)
{
    uintptr_t first = items[low - 1].start;
    uintptr_t spacing = (items[high].start - first) / (high - low + 1);
    size_t guess = low + (address - first) / (spacing ? spacing : 1);
    return guess < high ? guess : high - 1;
}

/* Counts the blocks that start at or below the address. The first steps of a binary search always
 * probe the same few blocks, which stay in the cache. Each later step would miss the cache, and
 * there a few interpolated guesses get closer. */
static size_t count_up_to(const struct block_index *index, uintptr_t address)
{
    size_t low = 0, high = index->count;
    for (int guesses = 0; low < high;) {
        size_t probe = low + (high - low) / 2;
        if (low && high < index->count && high - low < index->count / CACHED_PROBES &&
            guesses++ < MOST_GUESSES)
            probe = interpolate(index->items, low, high, address);
        if (index->items[probe].start <= address)
            low = probe + 1;
        else
            high = probe;
    }
    return low;
}

/* Most pointers lead to a neighbour of the block that the previous pointer led to. */
static uint32_t last_block_up_to(struct block_index *index, uintptr_t address)
{
    const struct scan_block *items = index->items;
    size_t position = index->latest ? index->latest - 1 : 0;
    for (; position <= index->latest + 1 && position + 1 < index->count; position++) {
        if (items[position].start <= address && address < items[position + 1].start)
            return (uint32_t)(index->latest = position) + 1;
    }
    index->latest = count_up_to(index, address) - 1;
    return (uint32_t)index->latest + 1;
}

/* `new T[0]` allocates only a cookie that ends in the count, 0, and returns the address after it.
 * Where another block starts at that address, only the usual cookie of one word is believed. */
static bool is_empty_array(const struct block_index *index, uint32_t id, uintptr_t address,
                           bool starts_another)
{
    const struct scan_block *block = block_index_at(index, id);
    size_t bytes = block->end - block->start;
    size_t largest_bytes = starts_another ? sizeof(size_t) : LARGEST_COOKIE_BYTES;
    return block->end == address && bytes >= sizeof(size_t) && bytes <= largest_bytes &&
           !(bytes & (bytes - 1)) && index->ends_in_zero(index->context, block);
}

size_t block_index_find(struct block_index *index, uintptr_t address,
                        uint32_t found[BLOCK_INDEX_MOST_FOUND])
{
    size_t count = 0;
    const uint32_t last = last_block_up_to(index, address);
    for (uint32_t id = last; id && count + 1 < BLOCK_INDEX_MOST_FOUND;) {
        const struct scan_block *block = block_index_at(index, id);
        if (address < block->end || address == block->start) /* A block may have no bytes. */
            found[count++] = id;
        id = block->enclosing;
    }
    bool starts_another = block_index_at(index, last)->start == address;
    uint32_t before = last - starts_another;
    if (before && is_empty_array(index, before, address, starts_another))
        found[count++] = before;
    return count;
}

void block_index_visit_gaps(const struct block_index *index, struct scan_range range,
                            scan_range_visitor *visit, void *context)
{
    const struct scan_block *items = index->items;
    uintptr_t start = range.start;
    size_t next = count_up_to(index, start);
    for (size_t id = next; id; id = items[id - 1].enclosing)
        start = items[id - 1].end > start ? items[id - 1].end : start;
    for (; next < index->count && items[next].start < range.end; next++) {
        if (start < items[next].start)
            visit(context, (struct scan_range){start, items[next].start});
        start = items[next].end > start ? items[next].end : start;
    }
    if (start < range.end)
        visit(context, (struct scan_range){start, range.end});
}
