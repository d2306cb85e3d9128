#include "runtime/tracker/shrink.h"

#include "runtime/tracker/thread_records.h"

#include <sys/mman.h>
#include <sys/param.h>

enum {
    /* A change in the table's need that is smaller than this is ignored. */
    LEAST_CHANGE_BYTES = 2 << 20,
    /* These bound the pause of one sweep. */
    MOST_DISCARDED_BYTES = 16 << 20,
    MOST_BATCHES = 1024,
    /* Blocks that are freed in no order leave empty pages only at the very end, so the steps
     * between eager sweeps shrink with the heap. */
    EAGER_STEPS_PER_HEAP = 32,
    LONGEST_EAGER_STEP_BYTES = 2 << 20,
    /* For so many freed bytes, a sweep may look at one more batch in vain. */
    FREED_BYTES_PER_BATCH = 256 << 10,
};

/* A heap that keeps growing and shrinking is swept eagerly only this often. */
#define EAGER_PERIOD_NS (10 * 1000 * 1000 * 1000ULL)

static void unseal(uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        STORE(words[i], 0);
}

/* Seals all words of the page, or none. With one thread, whose signals are blocked, nothing can
 * come in the way of the sweep. */
static bool seal_if_empty(uint64_t *page, size_t count)
{
    for (const uint64_t *word = page; word < page + count; word += 4) {
        if (LOAD(word[0]) | LOAD(word[1]) | LOAD(word[2]) | LOAD(word[3]))
            return false;
    }
    if (is_single_threaded())
        return true;
    for (size_t i = 0; i < count; i++) {
        if (!shared_replace(&page[i], 0, BLOCK_SEALED_WORD)) {
            unseal(page, i);
            return false;
        }
    }
    return true;
}

/* The kernel refuses where the program has locked its memory. */
static void discard(struct shrinker *shrinker, char *start, size_t bytes)
{
    if (bytes && SYS_CALL(madvise, start, bytes, MADV_DONTNEED) < 0) {
        unseal((uint64_t *)start, bytes / sizeof(uint64_t));
        STORE(shrinker->was_refused, true);
    }
}

struct batch_result {
    size_t resident_pages, discarded_pages;
};

/* Without the page map, every page is taken to be resident. */
static struct batch_result sweep_batch(struct shrinker *shrinker, int page_map, char *start,
                                       size_t pages)
{
    bool is_resident[MEMORY_BATCH_PAGES];
    bool knows_residence = memory_find_resident(page_map, (uintptr_t)start, pages, is_resident);
    struct batch_result result = {0};
    const size_t page_bytes = sys_page_bytes();
    char *first_sealed = start;
    for (size_t i = 0; i < pages; i++) {
        char *page = start + i * page_bytes;
        bool is_candidate = !knows_residence || is_resident[i];
        result.resident_pages += is_candidate;
        if (is_candidate && seal_if_empty((uint64_t *)page, page_bytes / sizeof(uint64_t))) {
            result.discarded_pages++;
        } else {
            discard(shrinker, first_sealed, (size_t)(page - first_sealed));
            first_sealed = page + page_bytes;
        }
    }
    discard(shrinker, first_sealed, (size_t)(start + pages * page_bytes - first_sealed));
    return result;
}

/* A round takes the windows of finer words and then the regions. Returns false at its end. */
static bool go_to_next_mapping(struct tracker *tracker)
{
    struct shrinker *shrinker = &tracker->shrinker;
    if (!shrinker->window && !shrinker->region) {
        if (shrinker->end) {
            shrinker->next = shrinker->end = NULL;
            return false;
        }
        shrinker->window = LOAD_ACQUIRE(tracker->word_pages.window);
        shrinker->region = LOAD_ACQUIRE(tracker->newest_region);
    }
    if (shrinker->window) {
        shrinker->next = (char *)shrinker->window;
        shrinker->end = shrinker->next + shrinker->window->bytes;
        shrinker->window = shrinker->window->older;
    } else {
        shrinker->next = (char *)shrinker->region;
        shrinker->end = shrinker->next + sys_round_to_pages(BLOCK_REGION_RECORD_BYTES);
        shrinker->region = shrinker->region->older;
    }
    return true;
}

/* Goes on from where the last sweep ended, for as long as that pays: it passes only a few batches
 * whose resident pages are all in use, and more if much has been freed since. */
static void sweep(struct tracker *tracker, int64_t freed_bytes)
{
    int64_t patience = freed_bytes / FREED_BYTES_PER_BATCH;
    struct shrinker *shrinker = &tracker->shrinker;
    int page_map = memory_open_page_map();
    size_t discarded_bytes = 0;
    for (int batches = 0; batches < MOST_BATCHES && discarded_bytes < MOST_DISCARDED_BYTES;
         batches++) {
        if (shrinker->was_refused ||
            (shrinker->next == shrinker->end && !go_to_next_mapping(tracker)))
            break;
        size_t pages = (size_t)(shrinker->end - shrinker->next) / sys_page_bytes();
        pages = pages < MEMORY_BATCH_PAGES ? pages : MEMORY_BATCH_PAGES;
        struct batch_result result = sweep_batch(shrinker, page_map, shrinker->next, pages);
        shrinker->next += pages * sys_page_bytes();
        discarded_bytes += result.discarded_pages * sys_page_bytes();
        if (result.resident_pages && !result.discarded_pages && --patience < 0)
            break;
    }
    if (page_map >= 0)
        sys_close(page_map);
}

/* About what the live blocks need of the table: a word each, and the top-level words of their span,
 * of which a large block touches only one page. */
static int64_t needed_bytes(const struct tracker *tracker)
{
    struct profile_figures all = threads_sum_all(tracker);
    int64_t blocks = all.live_blocks / FORMAT_ONE_BLOCK;
    int64_t top_bytes = all.live_bytes / ((1 << BLOCK_TOP_SPAN_BITS) / (int64_t)sizeof(uint64_t));
    int64_t most_top_bytes = blocks * (int64_t)sys_page_bytes();
    return blocks * (int64_t)sizeof(uint64_t) +
           (top_bytes < most_top_bytes ? top_bytes : most_top_bytes);
}

/* Sweeping begins when the need has halved, and ends when it grows again. */
static void follow_need(struct shrinker *shrinker, int64_t need, uint64_t now_ns)
{
    if (shrinker->is_sweeping && need < shrinker->lowest_need + LEAST_CHANGE_BYTES) {
        shrinker->lowest_need = need < shrinker->lowest_need ? need : shrinker->lowest_need;
        return;
    }
    if (shrinker->is_sweeping || need > shrinker->highest_need)
        shrinker->highest_need = need;
    int64_t highest = shrinker->highest_need;
    STORE(shrinker->is_sweeping, need <= highest / 2 && highest - need >= LEAST_CHANGE_BYTES);
    if (!shrinker->is_sweeping)
        return;
    shrinker->lowest_need = need;
    bool is_eager = now_ns >= shrinker->next_eager_ns || highest >= 2 * shrinker->eager_need;
    STORE(shrinker->sweep_below_bytes, is_eager ? INT64_MAX : INT64_MIN);
    if (is_eager) {
        shrinker->next_eager_ns = now_ns + EAGER_PERIOD_NS;
        shrinker->eager_need = highest;
    }
}

/* The lock keeps signals away: a fork from a handler would wipe the table under the sweep. */
static void sweep_under_lock(struct tracker *tracker, int64_t live_bytes)
{
    struct shrinker *shrinker = &tracker->shrinker;
    if (!lock_acquire(&shrinker->lock))
        return;
    uint64_t start_ns = pace_begin();
    if (tracker == tracker_current())
        sweep(tracker, shrinker->swept_live_bytes - live_bytes);
    shrinker->swept_live_bytes = live_bytes;
    pace_end(&shrinker->pace, start_ns);
    if (live_bytes <= shrinker->sweep_below_bytes)
        STORE(shrinker->sweep_below_bytes,
              live_bytes - MIN(live_bytes / EAGER_STEPS_PER_HEAP, LONGEST_EAGER_STEP_BYTES) -
                  FORMAT_PEAK_BATCH_BYTES);
    lock_release(&shrinker->lock);
}

void shrink(struct tracker *tracker, uint64_t now_ns)
{
    struct shrinker *shrinker = &tracker->shrinker;
    int64_t live_bytes = LOAD(tracker->published_live_bytes);
    if (!LOAD(tracker->newest_region) || EXCHANGE(shrinker->is_busy, true))
        return;
    if (shrink_needs_check(shrinker, live_bytes)) {
        STORE(shrinker->checked_live_bytes, live_bytes);
        follow_need(shrinker, needed_bytes(tracker), now_ns);
    }
    if (shrink_needs_sweep(shrinker, live_bytes, now_ns))
        sweep_under_lock(tracker, live_bytes);
    PUBLISH(shrinker->is_busy, false);
}
