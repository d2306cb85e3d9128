#include "runtime/tracker/levels.h"

#include "runtime/tracker/sampler.h"

#include <sys/param.h>

enum {
    OCTAVES = 63,
    /* Accounts may grow between the pass that finds the step and the one that applies it. */
    PLANNED_LEVELS = FORMAT_MOST_LEVELS - 8,
};

struct holding {
    uint32_t account;
    int64_t bytes, blocks;
};

static struct format_level *level_at(const struct history *history, uint32_t id)
{
    return TABLE_AT(history->levels, struct format_level, id);
}

/* Gives 0 bytes for an account that holds no heap blocks. */
static ALWAYS_INLINE struct holding holding_of(const struct tracker *tracker, uint32_t account)
{
    struct holding holding = {.account = account};
    const struct format_sums *sums = tracker_sums(tracker, account);
    const struct format_account *key = tracker_account(tracker, account);
    if (!LOAD_ACQUIRE(key->thread) || key->kind != FORMAT_ACCOUNT_HEAP)
        return holding;
    if (account < LOAD_ACQUIRE(tracker->releases.usable)) {
        const struct format_releases *releases =
            TABLE_AT(tracker->releases, struct format_releases, account);
        holding.bytes = LOAD_ACQUIRE(releases->live_bytes);
        holding.blocks = LOAD_ACQUIRE(releases->live_blocks);
    }
    holding.bytes += LOAD(sums->live_bytes);
    holding.blocks += LOAD(sums->live_blocks);
    return holding;
}

/* The first account after this one that may hold something, or `end`. Most accounts are empty, and
 * releases only take away. A table's records are adjacent up to each power of two. */
static ALWAYS_INLINE uint32_t next_holder(const struct tracker *tracker, uint32_t account,
                                          uint32_t end)
{
    for (account++; account < end;) {
        uint32_t count = MIN(end, 2U << arch_highest_bit(account)) - account;
        const struct format_sums *first = tracker_sums(tracker, account);
        for (const struct format_sums *sums = first; sums < first + count; sums++)
            if (LOAD(sums->live_bytes) > 0)
                return account + (uint32_t)(sums - first);
        account += count;
    }
    return end;
}

/* A small step that leaves at most PLANNED_LEVELS, or 0 if all accounts fit. Whatever the step, an
 * account needs at most one place, and at most bytes / step places. Each octave is tried as the
 * border between the two bounds. */
static int64_t find_step(const struct tracker *tracker, uint32_t end)
{
    uint32_t counts[OCTAVES] = {0}, larger_count = 0;
    uint64_t sums[OCTAVES] = {0};
    for (uint32_t account = 0; (account = next_holder(tracker, account, end)) < end;) {
        int64_t bytes = holding_of(tracker, account).bytes;
        if (bytes > 0) {
            int octave = 63 - __builtin_clzll((uint64_t)bytes);
            counts[octave]++;
            sums[octave] += (uint64_t)bytes;
            larger_count++;
        }
    }
    if (larger_count <= PLANNED_LEVELS)
        return 0;
    uint64_t smaller_bytes = 0, step = INT64_MAX;
    for (int octave = 0; octave < OCTAVES; octave++) {
        larger_count -= counts[octave];
        smaller_bytes += sums[octave];
        if (larger_count < PLANNED_LEVELS && smaller_bytes / (PLANNED_LEVELS - larger_count) < step)
            step = smaller_bytes / (PLANNED_LEVELS - larger_count) + 1;
    }
    return (int64_t)step;
}

static COMPUTES void fill_level(const struct tracker *tracker, struct format_level *level,
                                struct holding holding)
{
    double variance = 0;
    if (tracker->options.mode != HEAPTALLY_MODE_EXACT)
        __atomic_load(
            &TABLE_AT(tracker->variances, struct format_variances, holding.account)->live_bytes,
            &variance, __ATOMIC_RELAXED);
    STORE(level->account, holding.account);
    STORE(level->bytes, holding.bytes);
    STORE_FLOAT(level->blocks, (float)holding.blocks / FORMAT_ONE_BLOCK);
    STORE_FLOAT(level->variance, (float)variance);
}

static void add_level(struct tracker *tracker, struct format_reading *reading,
                      struct holding holding)
{
    struct history *history = &tracker->history;
    if (reading->level_count == FORMAT_MOST_LEVELS)
        return;
    uint32_t id = history->free_level;
    if (id)
        history->free_level = level_at(history, id)->next;
    else if (!(id = table_append(&tracker->store, &history->levels)))
        return;
    uint64_t host_state = arch_float_enter();
    fill_level(tracker, level_at(history, id), holding);
    arch_float_leave(host_state);
    STORE(level_at(history, id)->next, reading->first_level);
    STORE(reading->first_level, id);
    STORE(reading->level_count, reading->level_count + 1);
}

/* True with the chance part / whole. */
static bool happens(struct history *history, int64_t part, int64_t whole)
{
    unsigned __int128 draw = (unsigned __int128)sampler_random(&history->random) * (uint64_t)whole;
    return (int64_t)(draw >> 64) < part;
}

void levels_take(struct tracker *tracker, struct format_reading *reading)
{
    struct history *history = &tracker->history;
    uint32_t end = MIN(table_end(&tracker->accounts), LOAD_ACQUIRE(tracker->sums.usable));
    int64_t step = end > PLANNED_LEVELS ? find_step(tracker, end) : 0;
    STORE(reading->step_bytes, step);
    STORE(reading->first_level, 0);
    STORE(reading->level_count, 0);
    history->random += tracker->options.seed;

    /* The candidate stands for `stake` bytes of small accounts, which is less than a step. */
    struct holding candidate = {0};
    int64_t stake = 0;
    for (uint32_t account = 0; (account = next_holder(tracker, account, end)) < end;) {
        struct holding holding = holding_of(tracker, account);
        if (holding.bytes <= 0)
            continue;
        if (holding.bytes >= step) {
            add_level(tracker, reading, holding);
        } else if ((stake += holding.bytes) < step) {
            if (happens(history, holding.bytes, stake))
                candidate = holding;
        } else {
            bool candidate_wins = happens(history, step - holding.bytes, 2 * step - stake);
            add_level(tracker, reading, candidate_wins ? candidate : holding);
            if (candidate_wins)
                candidate = holding;
            stake -= step;
        }
    }
    if (stake && happens(history, stake, step))
        add_level(tracker, reading, candidate);
}

void levels_release(struct history *history, const struct format_reading *reading)
{
    for (uint32_t id = reading->first_level, next; id; id = next) {
        next = level_at(history, id)->next;
        STORE(level_at(history, id)->next, history->free_level);
        history->free_level = id;
    }
}
