/* Keeps the counters of shared/format/shapes.h.
 *
 * Each account has a private word. It is 0 before the first block, and the negated size while all
 * blocks have had that size. Once the account has counters, it is the address of their list, which
 * in exact mode is also that of their index. Only the account's thread counts sizes. */
#pragma once

#include "runtime/tracker/sampler.h"
#include "shared/format/shapes.h"

/* The counters of an account form a list that starts with its head, and only grows. */
struct shape_link {
    struct format_counter *counter;
    struct shape_link *next;
};

/* Lets exact mode's fast paths find the usual counters by kind. */
enum { SHAPE_INDEX_KINDS = 26 };
struct shape_index {
    struct shape_link list;
    struct format_counter *counters[SHAPE_INDEX_KINDS];
    struct format_counter discarded; /* Stands in for the home class, which saves a comparison. */
};

void shapes_init(struct shapes *shapes);

static ALWAYS_INLINE int64_t *shapes_word(const struct tracker *tracker, uint32_t account)
{
    return TABLE_AT(tracker->shapes.words, int64_t, account);
}

/* For exact mode, and a kind that fits the index. NULL if the account has no such counter. */
static ALWAYS_INLINE struct format_counter *shapes_counter_in(int64_t word, uint64_t kind)
{
    return word > 0 ? LOAD_ACQUIRE(((struct shape_index *)word)->counters[kind]) : NULL;
}

/* Counts a block of a heap account, in any mode. Call this before the block enters the sums. */
void shapes_count_any(struct tracker *tracker, uint32_t account, uint64_t bytes,
                      const struct weight *weight);
void shapes_count_unusual(struct tracker *tracker, uint32_t account, uint64_t bytes);

/* The same in exact mode. */
static ALWAYS_INLINE void shapes_count(struct tracker *tracker, uint32_t account, uint64_t bytes)
{
    int64_t word = LOAD_ACQUIRE(*shapes_word(tracker, account));
    if (word < 0 && LIKELY((uint64_t)word + bytes == 0))
        return;
    /* An empty block gives 63 here, and is left to the function. */
    uint64_t size_class = arch_highest_bit(2 * bytes - 1);
    struct format_counter *counter;
    if (UNLIKELY(size_class >= SHAPE_INDEX_KINDS - FORMAT_COUNTER_SIZES ||
                 !(counter = shapes_counter_in(word, FORMAT_COUNTER_SIZES + size_class))))
        return shapes_count_unusual(tracker, account, bytes);
    arch_local_add(&counter->count, FORMAT_ONE_BLOCK);
    arch_local_add(&counter->bytes, (int64_t)bytes);
}

/* Counts a realloc of a block with this weight. Any thread may call this. */
void shapes_count_any_realloc(struct tracker *tracker, uint32_t account, uint64_t moved_bytes,
                              const struct weight *weight);

/* The same in exact mode, on the account's own thread. */
static ALWAYS_INLINE void shapes_count_realloc(struct tracker *tracker, uint32_t account,
                                               uint64_t moved_bytes)
{
    struct format_counter *counter =
        shapes_counter_in(LOAD_ACQUIRE(*shapes_word(tracker, account)), FORMAT_COUNTER_REALLOCS);
    if (UNLIKELY(!counter))
        return shapes_count_any_realloc(tracker, account, moved_bytes, NULL);
    arch_local_add(&counter->count, FORMAT_ONE_BLOCK);
    arch_local_add(&counter->bytes, (int64_t)moved_bytes);
}

/* With --realloc origin: a block is about to add to the account's allocated bytes. */
void shapes_count_growth(struct tracker *tracker, uint32_t account, int64_t bytes);

/* The counter that has the account's blocks at the peak. NULL if they follow from its bytes. */
static ALWAYS_INLINE struct format_counter *shapes_head(const struct tracker *tracker,
                                                        uint32_t account)
{
    int64_t word = LOAD_ACQUIRE(*shapes_word(tracker, account));
    return word > 0 ? ((struct shape_link *)word)->counter : NULL;
}

/* The remaining functions run under threads.lock. */

/* A live block of this size is about to be handed to a folded thread's account. */
void shapes_expect(struct tracker *tracker, uint32_t account, uint64_t bytes);
/* Whether the account has counted a realloc, which it may have without any sampled block. */
bool shapes_has_reallocs(const struct tracker *tracker, uint32_t account);
/* Moves the shape of an empty account. `sums` are that account's since the latest reset, and
 * `blocks_at_peak` counts only if it has counters. The sums of `to` have been saved at the peak. */
void shapes_fold(struct tracker *tracker, uint32_t from, uint32_t to,
                 const struct format_sums *sums, int64_t blocks_at_peak);
/* Returns false, with nothing changed, if the profile has no room for the baselines. */
bool shapes_reset(struct tracker *tracker);
