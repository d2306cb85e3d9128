#include "runtime/tracker/history.h"

#include "runtime/output/output.h"
#include "runtime/tracker/resident.h"
#include "runtime/tracker/thread_records.h"

#include <string.h>
#include <time.h>

enum {
    SHORTEST_PERIOD_NS = 10 * 1000 * 1000,
    LONGEST_PERIOD_NS = 1000 * 1000 * 1000,
    /* The time between ticks is at least this many times the cost of one. */
    PERIODS_PER_COST = 200,
    PERIODS_PER_COST_WHEN_SAMPLING = 1000,
    MOST_TAKEOVERS_PER_TICK = 32,
    /* A stack's moving average spans about TREND_TICKS, and bytes above that average count
     * RISE_WEIGHT times. So a small stack that keeps growing outranks a large one that does not. */
    TREND_TICKS = 32,
    RISE_WEIGHT = 16,
};

struct trend {
    int64_t average_bytes;
    int64_t score;
    uint32_t series;
};

void history_init(struct history *history)
{
    table_init(&history->series, FORMAT_CHUNK_SERIES, sizeof(struct format_series),
               FORMAT_HISTORY_SERIES);
    table_init(&history->points, FORMAT_CHUNK_POINTS, sizeof(struct format_point),
               FORMAT_HISTORY_POINTS);
    table_init(&history->trends, TABLE_PRIVATE, sizeof(struct trend), 128);
}

static struct trend *trend_of(const struct history *history, uint32_t total)
{
    return TABLE_AT(history->trends, struct trend, total);
}

static struct format_total *total_at(const struct tracker *tracker, uint32_t total)
{
    return TABLE_AT(tracker->totals, struct format_total, total);
}

/* Returns the end of the totals that have a score. */
static uint32_t score_totals(struct tracker *tracker)
{
    struct history *history = &tracker->history;
    uint32_t end = table_end(&tracker->totals);
    if (end <= 1 || !table_reach(&tracker->store, &history->trends, end - 1))
        return 0;
    for (uint32_t id = 1; id < end; id++) {
        const struct format_total *total = total_at(tracker, id);
        if (!LOAD_ACQUIRE(total->subject) || total->kind != FORMAT_ACCOUNT_HEAP)
            continue;
        struct trend *trend = trend_of(history, id);
        int64_t bytes = LOAD(total->live_bytes);
        int64_t rise = bytes - trend->average_bytes;
        trend->average_bytes += rise / TREND_TICKS;
        trend->score = rise > 0 ? bytes + rise * RISE_WEIGHT : trend->average_bytes;
    }
    return end;
}

static struct trend *weakest_series(const struct history *history)
{
    struct trend *weakest = trend_of(history, history->series_totals[1]);
    for (uint32_t series = 2; series < FORMAT_HISTORY_SERIES; series++) {
        struct trend *trend = trend_of(history, history->series_totals[series]);
        weakest = trend->score < weakest->score ? trend : weakest;
    }
    return weakest;
}

static void assign_series(struct tracker *tracker, uint32_t series, uint32_t total,
                          uint64_t since_ns)
{
    struct history *history = &tracker->history;
    struct format_series *record = TABLE_AT(history->series, struct format_series, series);
    STORE(record->node, 0);
    PUBLISH(record->since_ns, since_ns);
    PUBLISH(record->node, total_at(tracker, total)->subject);
    history->series_totals[series] = total;
    trend_of(history, total)->series = series;
}

static void choose_series(struct tracker *tracker, uint64_t now_ns)
{
    struct history *history = &tracker->history;
    uint32_t end = score_totals(tracker);
    struct trend *weakest = NULL;
    for (uint32_t id = 1, takeovers = 0; id < end && takeovers < MOST_TAKEOVERS_PER_TICK; id++) {
        const struct trend *trend = trend_of(history, id);
        if (trend->series || trend->score <= 0)
            continue;
        if (history->series.count < FORMAT_HISTORY_SERIES) {
            /* The series is valid from the start: while columns were free, the stack would have got
             * one as soon as it held a step. */
            uint32_t series = table_append(&tracker->store, &history->series);
            if (!series) {
                history->series.count--;
                return;
            }
            assign_series(tracker, series, id, 0);
            continue;
        }
        weakest = weakest ? weakest : weakest_series(history);
        if (trend->score <= 2 * weakest->score)
            continue;
        assign_series(tracker, weakest->series, id, now_ns);
        weakest->series = 0;
        weakest = NULL;
        takeovers++;
    }
}

static struct format_point *point_by_age(const struct history *history, uint32_t position)
{
    return TABLE_AT(history->points, struct format_point, history->points_by_time[position]);
}

/* The point that leaves the smallest gap for its age. Half the run is added to each age, so that
 * the oldest points end up about three times as far apart as the newest. */
static uint32_t least_needed_point(const struct history *history, uint64_t now_ns)
{
    uint32_t best = 1;
    uint64_t best_ratio = 0;
    for (uint32_t i = 1; i + 1 < history->point_count; i++) {
        uint64_t gap =
            point_by_age(history, i + 1)->time_ns - point_by_age(history, i - 1)->time_ns;
        uint64_t age = now_ns - point_by_age(history, i)->time_ns + now_ns / 2;
        uint64_t ratio = age / (gap / 16 + 1);
        if (ratio > best_ratio) {
            best = i;
            best_ratio = ratio;
        }
    }
    return best;
}

static struct format_point *take_point(struct tracker *tracker, uint64_t now_ns)
{
    struct history *history = &tracker->history;
    uint16_t *order = history->points_by_time;
    uint32_t id = history->point_count + 1;
    if (id == FORMAT_HISTORY_POINTS) {
        uint32_t position = least_needed_point(history, now_ns);
        id = order[position];
        history->point_count--;
        memmove(order + position, order + position + 1,
                (history->point_count - position) * sizeof *order);
    } else if (!table_reach(&tracker->store, &history->points, id)) {
        return NULL;
    }
    order[history->point_count++] = (uint16_t)id;
    return TABLE_AT(history->points, struct format_point, id);
}

static void fill_point(struct tracker *tracker, struct format_point *point, uint64_t now_ns,
                       int64_t resident_bytes)
{
    const struct history *history = &tracker->history;
    struct profile_figures sums = threads_sum_all(tracker);
    EXCHANGE(point->time_ns, 0);
    STORE(point->live_bytes, sums.live_bytes > 0 ? sums.live_bytes : 0);
    STORE(point->resident_bytes, resident_bytes);
    STORE(point->allocated_bytes, sums.allocated_bytes);
    STORE(point->allocated_blocks, sums.allocated_blocks);
    for (uint32_t series = 1; series < history->series.count; series++) {
        int64_t bytes = LOAD(total_at(tracker, history->series_totals[series])->live_bytes);
        STORE(point->series_steps[series], bytes > 0 ? bytes / FORMAT_TOTAL_STEP_BYTES : 0);
    }
    PUBLISH(point->time_ns, now_ns);
}

/* Dates a new peak: to now if the heap is still at the peak, and otherwise to the last tick. */
static void date_peak(struct tracker *tracker, uint64_t now_ns)
{
    struct format_process *process = tracker->process;
    uint64_t number = LOAD(process->peak_number);
    if (number == tracker->history.peak_number_seen)
        return;
    tracker->history.peak_number_seen = number;
    bool is_at_peak = LOAD(tracker->published_live_bytes) == LOAD(process->peak_bytes);
    STORE(process->peak_ns, is_at_peak ? now_ns : LOAD(process->last_seen_ns));
}

static uint64_t period_after(const struct tracker *tracker, uint64_t now_ns, uint64_t cost_ns)
{
    bool is_sampling = tracker->options.mode == HEAPTALLY_MODE_SAMPLE;
    uint64_t affordable =
        cost_ns * (is_sampling ? PERIODS_PER_COST_WHEN_SAMPLING : PERIODS_PER_COST);
    uint64_t period = now_ns / (2 * FORMAT_HISTORY_POINTS);
    period = period > affordable ? period : affordable;
    period = period > SHORTEST_PERIOD_NS ? period : SHORTEST_PERIOD_NS;
    return period < LONGEST_PERIOD_NS ? period : LONGEST_PERIOD_NS;
}

void history_tick(struct tracker *tracker)
{
    struct history *history = &tracker->history;
    struct format_process *process = tracker->process;
    if (EXCHANGE(history->is_ticking, true))
        return;
    /* A fork from a signal handler would wipe the tables under this code. */
    uint64_t signal_mask = sys_block_signals();
    if (tracker == tracker_current()) {
        uint64_t clock_ns = sys_clock_ns(CLOCK_MONOTONIC);
        uint64_t now_ns = clock_ns - process->start_monotonic_ns + 1;
        uint64_t work_start_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        /* The first point comes just after the start, which has measured this. */
        if (history->point_count)
            resident_measure_own_bytes(tracker);
        int64_t resident_bytes = resident_read(tracker);
        choose_series(tracker, now_ns);
        struct format_point *point = take_point(tracker, now_ns);
        if (point)
            fill_point(tracker, point, now_ns, resident_bytes);
        date_peak(tracker, now_ns);
        output_renew_lock(&tracker->store);
        STORE(process->last_seen_ns, now_ns);
        uint64_t cost_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - work_start_ns;
        STORE(history->next_tick_ns, clock_ns + period_after(tracker, now_ns, cost_ns));
    }
    sys_restore_signals(signal_mask);
    PUBLISH(history->is_ticking, false);
}
