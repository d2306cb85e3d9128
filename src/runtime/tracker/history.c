#include "runtime/tracker/history.h"

#include "runtime/output/output.h"
#include "runtime/tracker/levels.h"
#include "runtime/tracker/resident.h"
#include "runtime/tracker/thread_records.h"

#include <string.h>

#define MILLISECOND_NS 1000000ULL
#define SHORTEST_PERIOD_NS (10 * MILLISECOND_NS)
#define LONGEST_PERIOD_NS (1000 * MILLISECOND_NS)
/* For as long as a reading is RECENT_NS old at most, its neighbours stay this close. */
#define RECENT_GAP_NS (500 * MILLISECOND_NS)
#define RECENT_NS (62000 * MILLISECOND_NS)

enum {
    TICKS_PER_RUN = 1024,
    /* The time between ticks is at least this many times the cost of one. */
    PERIODS_PER_COST = 200,
    PERIODS_PER_COST_WHEN_SAMPLING = 1000,
    LEAST_PERIODS_PER_COST = 100, /* Holds even where that is more than the longest period. */
    /* The gaps between older readings grow with their age, up to a share of the run. */
    GAPS_PER_AGE = 8,
    GAPS_PER_RUN = 320,
    MOST_BEND = 1024, /* The most by which a corner multiplies its gap. */
};

void history_init(struct history *history)
{
    table_init(&history->readings, FORMAT_CHUNK_READINGS, sizeof(struct format_reading), 4);
    table_init(&history->levels, FORMAT_CHUNK_LEVELS, sizeof(struct format_level), 8);
}

static uint64_t least(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static uint64_t greatest(uint64_t one, uint64_t other)
{
    return one > other ? one : other;
}

static struct format_reading *reading_by_age(const struct history *history, uint32_t position)
{
    return TABLE_AT(history->readings, struct format_reading, history->readings_by_time[position]);
}

/* How far the heap at a reading is from the straight line between its neighbours. */
static uint64_t bend_at(const struct history *history, uint32_t position)
{
    const struct format_reading *before = reading_by_age(history, position - 1),
                                *reading = reading_by_age(history, position),
                                *after = reading_by_age(history, position + 1);
    uint64_t share = ((reading->time_ns - before->time_ns) >> 10 << 6) /
                     (((after->time_ns - before->time_ns) >> 10) + 1);
    int64_t bend = reading->live_bytes - before->live_bytes -
                   (after->live_bytes - before->live_bytes) / 64 * (int64_t)share;
    return (uint64_t)(bend < 0 ? -bend : bend);
}

/* The reading that leaves the smallest gap for its age. A gap is the time for which nothing is
 * known, so a reading that ends a long quiet spell stays. The gap counts for more where the heap
 * turns a corner, so that steps stay steep. */
static uint32_t least_needed(struct history *history, uint64_t now_ns)
{
    /* Twice the mean, in which a few huge corners do not count for much. */
    uint64_t usual_bend = FORMAT_PEAK_BATCH_BYTES;
    uint64_t most_bend = history->usual_bend ? 8 * history->usual_bend : UINT32_MAX;
    for (uint32_t i = 1; i + 1 < history->reading_count; i++)
        usual_bend += 2 * least(bend_at(history, i), most_bend) / FORMAT_MOST_READINGS;
    history->usual_bend = usual_bend;
    uint32_t best = 1;
    uint64_t best_ratio = 0;
    for (uint32_t i = 1; i + 1 < history->reading_count; i++) {
        uint64_t gap_end_ns = reading_by_age(history, i + 1)->quiet_since_ns;
        uint64_t gap_ns = gap_end_ns - reading_by_age(history, i - 1)->time_ns;
        uint64_t beyond_recent_ns = greatest(now_ns - gap_end_ns, RECENT_NS) - RECENT_NS;
        if (!beyond_recent_ns && gap_ns > RECENT_GAP_NS)
            continue;
        uint64_t allowed_ns =
            least(RECENT_GAP_NS + beyond_recent_ns / GAPS_PER_AGE, now_ns / GAPS_PER_RUN);
        uint64_t bend = bend_at(history, i) / usual_bend;
        uint64_t ratio = allowed_ns / (gap_ns / 1024 + 1) / (1 + least(bend * bend, MOST_BEND));
        if (ratio > best_ratio) {
            best = i;
            best_ratio = ratio;
        }
    }
    return best;
}

/* Gives the reading's extremes to the next one, and returns its ID for reuse. */
static uint32_t drop_reading(struct history *history, uint32_t position)
{
    struct format_reading *reading = reading_by_age(history, position);
    struct format_reading *next = reading_by_age(history, position + 1);
    if (reading->lowest_bytes < next->lowest_bytes)
        STORE(next->lowest_bytes, reading->lowest_bytes);
    if (reading->highest_bytes >= next->highest_bytes) {
        STORE(next->highest_bytes, reading->highest_bytes);
        STORE(next->highest_ns, reading->highest_ns);
    }
    EXCHANGE(reading->time_ns, 0);
    levels_release(history, reading);

    uint16_t *order = history->readings_by_time + position;
    uint32_t id = *order;
    history->reading_count--;
    memmove(order, order + 1, (history->reading_count - position) * sizeof *order);
    return id;
}

static struct format_reading *add_reading(struct tracker *tracker, uint64_t now_ns)
{
    struct history *history = &tracker->history;
    uint32_t id = history->reading_count + 1;
    if (history->reading_count == FORMAT_MOST_READINGS)
        id = drop_reading(history, least_needed(history, now_ns));
    else if (!table_reach(&tracker->store, &history->readings, id))
        return NULL;
    history->readings_by_time[history->reading_count++] = (uint16_t)id;
    return TABLE_AT(history->readings, struct format_reading, id);
}

/* Moves the extremes since the reading before into this one, and dates a new peak. */
static void take_extremes(struct tracker *tracker, struct format_reading *reading,
                          uint64_t earliest_ns)
{
    struct format_process *process = tracker->process;
    struct format_recent *recent = &process->recent;
    int64_t live_bytes = reading->live_bytes;
    int64_t lowest_bytes = EXCHANGE(recent->lowest_bytes, live_bytes);
    int64_t highest_bytes = EXCHANGE(recent->highest_bytes, live_bytes);
    uint64_t highest_ns =
        least(greatest(LOAD(recent->highest_ns), earliest_ns), reading->quiet_since_ns);
    if (live_bytes > highest_bytes) {
        highest_bytes = live_bytes;
        highest_ns = reading->quiet_since_ns;
    }
    uint64_t peak_number = LOAD(process->peak_number);
    if (peak_number != tracker->history.peak_number_seen) {
        tracker->history.peak_number_seen = peak_number;
        figure_raise(&highest_bytes, LOAD(process->peak_bytes));
        STORE(process->peak_ns, highest_ns);
    }
    STORE(reading->lowest_bytes, lowest_bytes < live_bytes ? lowest_bytes : live_bytes);
    STORE(reading->highest_bytes, highest_bytes);
    STORE(reading->highest_ns, highest_ns);
}

/* Returns the reading's time. The sums are read right after the clock, so that few lives begin or
 * end in between. */
static uint64_t take_reading(struct tracker *tracker, int64_t resident_bytes)
{
    const struct format_process *process = tracker->process;
    struct format_reading *reading = add_reading(tracker, history_now(tracker));
    uint64_t earliest_ns = LOAD(process->last_seen_ns) + 1;
    uint64_t now_ns = greatest(history_now(tracker), earliest_ns);
    if (!reading)
        return now_ns;
    struct profile_figures sums = threads_sum_all(tracker);
    levels_take(tracker, reading);
    STORE(reading->quiet_since_ns,
          least(greatest(LOAD(process->recent.active_ns), earliest_ns), now_ns));
    STORE(reading->live_bytes, sums.live_bytes > 0 ? sums.live_bytes : 0);
    STORE(reading->live_blocks, sums.live_blocks > 0 ? sums.live_blocks : 0);
    STORE(reading->resident_bytes, resident_bytes);
    STORE(reading->allocated_bytes, sums.allocated_bytes);
    STORE(reading->allocated_blocks, sums.allocated_blocks);
    STORE(tracker->history.allocated_bytes, sums.allocated_bytes);
    STORE(tracker->history.allocated_blocks, (uint64_t)sums.allocated_blocks / FORMAT_ONE_BLOCK);
    take_extremes(tracker, reading, earliest_ns);
    PUBLISH(reading->time_ns, now_ns);
    return now_ns;
}

static void plan_next_tick(struct tracker *tracker, uint64_t now_ns, uint64_t cost_ns)
{
    bool is_sampling = tracker->options.mode == HEAPTALLY_MODE_SAMPLE;
    uint64_t affordable_ns =
        cost_ns * (is_sampling ? PERIODS_PER_COST_WHEN_SAMPLING : PERIODS_PER_COST);
    uint64_t shortest_ns = greatest(least(affordable_ns, LONGEST_PERIOD_NS), SHORTEST_PERIOD_NS);
    shortest_ns = greatest(shortest_ns, cost_ns * LEAST_PERIODS_PER_COST);
    uint64_t wanted_ns = least(now_ns / TICKS_PER_RUN, RECENT_GAP_NS);
    STORE(tracker->history.earliest_tick_ns, now_ns + shortest_ns);
    STORE(tracker->history.next_tick_ns, now_ns + greatest(wanted_ns, shortest_ns));
}

void history_tick(struct tracker *tracker)
{
    struct history *history = &tracker->history;
    if (EXCHANGE(history->is_ticking, true))
        return;
    /* A fork from a signal handler would wipe the tables under this code. */
    uint64_t signal_mask = sys_block_signals();
    if (tracker == tracker_current()) {
        uint64_t work_start_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        /* The start has just measured all this, if the first reading is that of the first block. */
        bool is_measured = !history->reading_count && this_thread.is_busy &&
                           history_now(tracker) < SHORTEST_PERIOD_NS;
        if (history->reading_count)
            resident_measure_own_bytes(tracker);
        uint64_t now_ns =
            take_reading(tracker, is_measured ? LOAD(tracker->process->resident.last_bytes)
                                              : resident_read(tracker));
        output_renew_lock(&tracker->store);
        STORE(tracker->process->last_seen_ns, now_ns);
        uint64_t cost_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - work_start_ns;
        plan_next_tick(tracker, now_ns, cost_ns);
    }
    sys_restore_signals(signal_mask);
    PUBLISH(history->is_ticking, false);
}
