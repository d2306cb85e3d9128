#include "runtime/tracker/levels.h"

#include "runtime/tracker/accounts.h"

#include <sys/param.h>

enum {
    OCTAVES = 63,
    /* Accounts may grow between the pass that finds the step and the one that applies it. */
    PLANNED_LEVELS = FORMAT_MOST_LEVELS - 8,
};

struct holding {
    uint32_t account;
    int64_t bytes;
};

static struct format_level *level_at(const struct history *history, uint32_t id)
{
    return TABLE_AT(history->levels, struct format_level, id);
}

typedef void holding_visitor(void *context, struct holding holding);

/* Visits the accounts below `end` that hold heap blocks. Releases only take away, so an account
 * without bytes of its own needs no second look. */
static ALWAYS_INLINE void visit_holdings(const struct tracker *tracker, uint32_t end,
                                         holding_visitor *visit, void *context)
{
    uint32_t releases_end = LOAD_ACQUIRE(tracker->releases.usable);
    for (uint32_t account = 1; account < end;) {
        const struct format_sums *sums = tracker_sums(tracker, account);
        const struct format_account *key = tracker_account(tracker, account);
        for (uint32_t stop = MIN(end, account + table_adjacent(account)); account < stop;
             account++, sums++, key++) {
            if (LOAD(sums->live_bytes) <= 0 || !LOAD_ACQUIRE(key->thread) ||
                key->kind != FORMAT_ACCOUNT_HEAP)
                continue;
            struct holding holding = {.account = account};
            if (account < releases_end)
                holding.bytes = LOAD_ACQUIRE(
                    TABLE_AT(tracker->releases, struct format_releases, account)->live_bytes);
            holding.bytes += LOAD(sums->live_bytes);
            if (holding.bytes > 0)
                visit(context, holding);
        }
    }
}

struct octave {
    uint64_t count, bytes;
};

static ALWAYS_INLINE void add_to_octave(void *context, struct holding holding)
{
    struct octave *octave = (struct octave *)context + arch_highest_bit((uint64_t)holding.bytes);
    octave->count++;
    octave->bytes += (uint64_t)holding.bytes;
}

/* A small step that leaves at most PLANNED_LEVELS, or 0 if all accounts fit. Whatever the step, an
 * account needs at most one place, and at most bytes / step places. Each octave is tried as the
 * border between the two bounds. */
static int64_t find_step(const struct tracker *tracker, uint32_t end)
{
    struct octave octaves[OCTAVES] = {0};
    visit_holdings(tracker, end, add_to_octave, octaves);
    uint64_t larger_count = 0;
    for (int octave = 0; octave < OCTAVES; octave++)
        larger_count += octaves[octave].count;
    if (larger_count <= PLANNED_LEVELS)
        return 0;
    uint64_t smaller_bytes = 0, step = INT64_MAX;
    for (int octave = 0; octave < OCTAVES; octave++) {
        larger_count -= octaves[octave].count;
        smaller_bytes += octaves[octave].bytes;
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
    int64_t blocks = accounts_read(tracker, holding.account).live_blocks;
    STORE(level->account, holding.account);
    STORE(level->bytes, holding.bytes);
    STORE_FLOAT(level->blocks, (float)blocks / FORMAT_ONE_BLOCK);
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

/* The state of the pass that chooses the levels. */
struct choice {
    struct tracker *tracker;
    struct format_reading *reading;
    uint64_t random;
    int64_t step;
    /* The candidate stands for `stake` bytes of small accounts, which is less than a step. */
    struct holding candidate;
    int64_t stake;
};

/* True with the chance part / whole. Only the upper bits of this generator count, and those are
 * good. */
static ALWAYS_INLINE bool happens(struct choice *choice, int64_t part, int64_t whole)
{
    choice->random = choice->random * 0xd1342543de82ef95 + 1;
    return (int64_t)((unsigned __int128)choice->random * (uint64_t)whole >> 64) < part;
}

static ALWAYS_INLINE void consider(void *context, struct holding holding)
{
    struct choice *choice = context;
    int64_t step = choice->step;
    if (UNLIKELY(holding.bytes >= step)) {
        add_level(choice->tracker, choice->reading, holding);
    } else if (LIKELY((choice->stake += holding.bytes) < step)) {
        if (happens(choice, holding.bytes, choice->stake))
            choice->candidate = holding;
    } else {
        bool candidate_wins = happens(choice, step - holding.bytes, 2 * step - choice->stake);
        add_level(choice->tracker, choice->reading, candidate_wins ? choice->candidate : holding);
        if (candidate_wins)
            choice->candidate = holding;
        choice->stake -= step;
    }
}

void levels_take(struct tracker *tracker, struct format_reading *reading)
{
    struct history *history = &tracker->history;
    uint32_t end = MIN(table_end(&tracker->accounts), LOAD_ACQUIRE(tracker->usable_accounts));
    history->random += tracker->options.seed;
    struct choice choice = {.tracker = tracker,
                            .reading = reading,
                            .random = sampler_random(&history->random),
                            .step = end > PLANNED_LEVELS ? find_step(tracker, end) : 0};
    STORE(reading->step_bytes, choice.step);
    STORE(reading->first_level, 0);
    STORE(reading->level_count, 0);
    visit_holdings(tracker, end, consider, &choice);
    if (choice.stake && happens(&choice, choice.stake, choice.step))
        add_level(tracker, reading, choice.candidate);
}

void levels_release(struct history *history, const struct format_reading *reading)
{
    for (uint32_t id = reading->first_level, next; id; id = next) {
        next = level_at(history, id)->next;
        STORE(level_at(history, id)->next, history->free_level);
        history->free_level = id;
    }
}
