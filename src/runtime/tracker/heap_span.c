#include "runtime/tracker/heap_span.h"

#include <sys/param.h>

enum {
    GRANULE_BITS = 18,
    LEAST_STRIDE_BYTES = 512 << 10,
    /* A gap is filled if it is shorter than this many times the mean distance between entries. */
    GAP_FACTOR = 8,
    BLOCK_OVERHEAD_BYTES = 32,
    LEAST_MAPPED_BYTES = 128 << 10,
    SMALLEST_PAGE_BYTES = 4096,
    /* glibc's arenas start at multiples of 64 MiB. A gap that crosses such a border is not filled.
     */
    ARENA_GRANULES = (64 << 20) >> GRANULE_BITS,
};

/* Addresses wrap around in the bitmap. */
static uint64_t *word_of(struct tracker *tracker, uint64_t granule)
{
    return &tracker->heap_span[granule / 64 % HEAP_SPAN_WORDS];
}

static bool contains(struct tracker *tracker, uint64_t granule)
{
    return LOAD(*word_of(tracker, granule)) >> granule % 64 & 1;
}

static void add_granules(struct tracker *tracker, uint64_t first, uint64_t last)
{
    int64_t added = 0;
    last = MIN(last, first + 64ULL * HEAP_SPAN_WORDS);
    for (; first <= last; first = (first | 63) + 1) {
        uint64_t bits = ~0ULL << first % 64 & ~0ULL >> (63 - MIN(last, first | 63) % 64);
        uint64_t before = __atomic_fetch_or(word_of(tracker, first), bits, __ATOMIC_RELAXED);
        added += __builtin_popcountll(bits & ~before);
    }
    FETCH_ADD(tracker->process->resident.heap_span_bytes, added << GRANULE_BITS);
}

/* About how many allocated bytes each entry stands for. */
static uint64_t stride_bytes(const struct tracker *tracker)
{
    return MAX(LEAST_STRIDE_BYTES, tracker->options.interval);
}

/* The longest gap to fill, in granules. Small blocks lie further apart than their size says. */
static uint64_t longest_gap(const struct tracker *tracker, size_t bytes)
{
    return GAP_FACTOR * (stride_bytes(tracker) >> GRANULE_BITS) *
           (1 + BLOCK_OVERHEAD_BYTES / (bytes + 1));
}

/* The nearest granule of the span in one direction, or `from` itself if none is near enough. */
static uint64_t nearest(struct tracker *tracker, uint64_t from, int step, uint64_t distance)
{
    for (uint64_t at = from + step; distance-- && at / ARENA_GRANULES == from / ARENA_GRANULES;
         at += step) {
        if (contains(tracker, at))
            return at;
    }
    return from;
}

/* glibc and musl give a large block a mapping of its own, which starts with the block's header. */
static bool has_own_mapping(uintptr_t address, size_t bytes)
{
    return bytes >= LEAST_MAPPED_BYTES &&
           (address - 1) % SMALLEST_PAGE_BYTES < BLOCK_OVERHEAD_BYTES;
}

/* Such a block leaves nothing behind when it is freed, and its addresses may go to anyone. So these
 * blocks stay out of the bitmap, and together they count for no more than the heap's peak. */
static void add_mapped_block(struct tracker *tracker, size_t bytes)
{
    int64_t most_bytes = MAX(LOAD(tracker->process->peak_bytes),
                             LOAD(tracker->published_live_bytes) + (int64_t)bytes);
    int64_t added = (int64_t)MAX(bytes, stride_bytes(tracker));
    added = MIN(added, most_bytes - LOAD(tracker->mapped_block_bytes));
    if (added > 0) {
        FETCH_ADD(tracker->mapped_block_bytes, added);
        FETCH_ADD(tracker->process->resident.heap_span_bytes, added);
    }
}

void heap_span_add(struct tracker *tracker, uintptr_t address, size_t bytes)
{
    if (has_own_mapping(address, bytes)) {
        add_mapped_block(tracker, bytes);
        return;
    }
    uint64_t first = address >> GRANULE_BITS, last = (address + bytes) >> GRANULE_BITS;
    if (last - first <= 1 && contains(tracker, first) && contains(tracker, last))
        return;
    uint64_t gap = longest_gap(tracker, bytes);
    add_granules(tracker, nearest(tracker, first, -1, gap), nearest(tracker, last, 1, gap));
}
