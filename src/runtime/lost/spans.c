#include "runtime/lost/spans.h"

#include "runtime/os/sys.h"

#include <sys/mman.h>

enum { FIRST_BYTES = 64 << 10, MOST_SPANS = INT32_MAX, CACHED_PROBES = 1024, MOST_GUESSES = 6 };

bool spans_reserve(struct spans *spans, size_t added)
{
    size_t needed_bytes = (spans->count + added) * sizeof *spans->items;
    if (needed_bytes <= spans->mapped_bytes)
        return true;
    size_t bytes = sys_round_to_pages(needed_bytes + needed_bytes / 4 + FIRST_BYTES);
    long start = -1;
    if (spans->count + added < MOST_SPANS)
        start = spans->items
                    ? SYS_CALL(mremap, spans->items, spans->mapped_bytes, bytes, MREMAP_MAYMOVE)
                    : SYS_CALL(mmap, NULL, bytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start <= 0) {
        spans->has_failed = true;
        return false;
    }
    spans->items = (struct span *)start;
    spans->mapped_bytes = bytes;
    return true;
}

bool spans_add(struct spans *spans, struct span span)
{
    if (!spans_reserve(spans, 1))
        return false;
    spans->items[spans->count++] = span;
    return true;
}

static void swap(struct span *one, struct span *other)
{
    struct span held = *one;
    *one = *other;
    *other = held;
}

/* Hoare's partition around a random span. Returns the size of the lower part; neither is empty. */
static size_t partition(struct span *items, size_t count, uint64_t *random)
{
    *random = *random * 6364136223846793005 + 1;
    uintptr_t pivot = items[(*random >> 32) * (count - 1) >> 32].start;
    for (size_t low = 0, high = count - 1;; low++, high--) {
        while (items[low].start < pivot)
            low++;
        while (items[high].start > pivot)
            high--;
        if (low >= high)
            return high + 1;
        swap(&items[low], &items[high]);
    }
}

/* qsort would allocate. Recursing into the smaller part bounds the depth. */
static void sort(struct span *items, size_t count, uint64_t *random)
{
    while (count > 1) {
        size_t lower = partition(items, count, random), upper = count - lower;
        if (lower < upper) {
            sort(items, lower, random);
            items += lower;
            count = upper;
        } else {
            sort(items + lower, upper, random);
            count = lower;
        }
    }
}

void spans_sort(struct spans *spans)
{
    uint64_t random = 1;
    sort(spans->items, spans->count, &random);
}

/* Where the address would be among evenly spaced spans. It is known to lie from the start of the
 * one before `low` up to that of `high`. */
static size_t interpolate(const struct span *items, size_t low, size_t high, uintptr_t address)
{
    uintptr_t first = items[low - 1].start;
    uintptr_t spacing = (items[high].start - first) / (high - low + 1);
    size_t guess = low + (address - first) / (spacing ? spacing : 1);
    return guess < high ? guess : high - 1;
}

/* The first halvings always probe the same few spans, which stay in the cache. Each later one would
 * miss it, but neighbouring blocks are spaced evenly enough for a few guesses to do better. */
size_t spans_count_up_to(const struct spans *spans, uintptr_t address)
{
    size_t low = 0, high = spans->count;
    for (int guesses = 0; low < high;) {
        size_t probe = low + (high - low) / 2;
        if (low && high < spans->count && high - low < spans->count / CACHED_PROBES &&
            guesses++ < MOST_GUESSES)
            probe = interpolate(spans->items, low, high, address);
        if (spans->items[probe].start <= address)
            low = probe + 1;
        else
            high = probe;
    }
    return low;
}

void spans_free(struct spans *spans)
{
    if (spans->items)
        SYS_CALL(munmap, spans->items, spans->mapped_bytes);
    *spans = (struct spans){0};
}
