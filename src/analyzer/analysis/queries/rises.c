#include "analyzer/analysis/queries/rises.h"

#include "analyzer/analysis/build/growth.h"
#include "analyzer/analysis/model/values.h"
#include "analyzer/analysis/queries/site_series.h"
#include "analyzer/profile/time/history.h"
#include "analyzer/util/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MINUTE_SECONDS 60.0
/* "Lately" is the last minute, or this share of a shorter run. */
#define LATE_SHARE_OF_RUN 0.25
/* A rise is worth a line from this share of the heap, and from this size. */
#define LEAST_SHARE_OF_HEAP 0.01
#define LEAST_BYTES (64 << 10)
#define LEAST_ERRORS 3
/* The times of a rise leave this share of it out at either end. */
#define FRINGE 0.01
#define WIDEST_FRINGE 0.3

struct finder {
    const struct profile *profile;
    enum rises_kind kind;
    struct growth_point *points;
    double least_bytes;
};

/* What the accounts of one series add up to. */
struct site_totals {
    double rate, allocated_bytes, allocated_variance;
};

static bool has_last_minute(const struct profile *profile)
{
    return profile->process.state == FORMAT_STATE_KILLED &&
           profile->process.flags & FORMAT_HAS_LIVES && !(profile->process.flags & FORMAT_DETACHED);
}

bool rises_has_last_minute(const struct analysis *analysis)
{
    for (uint32_t i = 0; !analysis->is_diff && !analysis->window && i < analysis->source_count; i++)
        if (has_last_minute(analysis->sources[i].profile))
            return true;
    return false;
}

/* Describes the rise from a time up to the point `last`, by the floor. */
static struct rise rise_since(const struct growth_point *points, size_t last, double seconds)
{
    size_t first = 0;
    while (first < last && points[first + 1].seconds <= seconds)
        first++;
    double base = points[first].bytes;
    if (first < last && seconds > points[first].seconds)
        base += (points[first + 1].bytes - base) * (seconds - points[first].seconds) /
                (points[first + 1].seconds - points[first].seconds);
    double bytes = points[last].floor - base;
    size_t from = first, to = last;
    while (from < last && points[from + 1].floor <= base + FRINGE * bytes)
        from++;
    /* A figure that swings has arrived once it stays within two swings of its last value. */
    double swing = 0;
    for (size_t i = (from + last) / 2; i < last; i++)
        swing = fmax(swing, points[i].bytes - points[i].floor);
    double fringe = fmin(fmax(FRINGE, 2 * swing / fmax(bytes, 1)), WIDEST_FRINGE);
    while (to > from + 1 && points[to - 1].floor >= base + (1 - fringe) * bytes)
        to--;
    double from_seconds = fmax(points[from].seconds, seconds);
    double lasted = points[to].seconds - from_seconds,
           idle = points[last].seconds - points[to].seconds;
    bool has_stopped =
        idle > 2 * fringe * lasted &&
        idle > fmin(fmax(lasted / 8, points[last].seconds / 100), MINUTE_SECONDS / 4);
    return (struct rise){
        .bytes = llround(fmax(fmin(bytes, 0x1p61), 0)),
        .from_ns = (uint64_t)(from_seconds * 1e9),
        .to_ns = (uint64_t)(points[has_stopped ? to : last].seconds * 1e9),
        .has_stopped = has_stopped,
    };
}

static void insert(struct rises *rises, struct rise rise)
{
    size_t index = rises->count;
    while (index && rises->items[index - 1].bytes < rise.bytes)
        index--;
    if (index == RISES_MOST)
        return;
    rises->count += rises->count < RISES_MOST;
    memmove(&rises->items[index + 1], &rises->items[index],
            (rises->count - 1 - index) * sizeof rise);
    rises->items[index] = rise;
}

/* A site, or the rest of the heap. */
struct subject {
    uint32_t source, site;
    bool is_spread;
    const double *bytes;
    double noise_bytes;
    double variance_per_byte; /* From the sampling of blocks. */
    double rate;              /* Of its sustained growth. */
    double least_bytes;
};

static double variance_of(const struct subject *subject, struct rise rise)
{
    return subject->noise_bytes * subject->noise_bytes +
           (double)rise.bytes * subject->variance_per_byte;
}

static void offer(const struct subject *subject, struct rise rise, double least_bytes,
                  struct rises *rises)
{
    rise.source = subject->source;
    rise.site = subject->site;
    rise.is_spread = subject->is_spread;
    rise.variance = variance_of(subject, rise);
    if ((double)rise.bytes >= least_bytes)
        insert(rises, rise);
}

/* A subject with sustained growth counts only if it has lately risen much faster. Otherwise a late
 * rise is told apart from an earlier one, unless it is just the tail of that. */
static void add_rises(const struct finder *finder, const struct subject *subject,
                      struct rises *rises)
{
    const struct profile_history *history = &finder->profile->history;
    struct growth_point *points = finder->points;
    for (uint32_t i = 0; i < history->point_count; i++)
        points[i] = (struct growth_point){.seconds = (double)history->points[i].time_ns / 1e9,
                                          .bytes = subject->bytes[i]};
    size_t last = growth_find_floors(points, history->point_count,
                                     finder->profile->process.state == FORMAT_STATE_EXITED);
    double now = points[last].seconds;
    bool is_last_minute = finder->kind == RISES_OF_LAST_MINUTE;
    double late = fmin(MINUTE_SECONDS, is_last_minute ? now : now * LATE_SHARE_OF_RUN);
    double least_bytes = fmax(subject->least_bytes, LEAST_ERRORS * subject->noise_bytes);

    struct rise rise = rise_since(points, last, now - late);
    if (is_last_minute || subject->rate > 0) {
        offer(subject, rise, least_bytes + (is_last_minute ? 0 : 2 * subject->rate * late), rises);
    } else if ((double)rise.bytes <
                   fmax(least_bytes, LEAST_ERRORS * sqrt(variance_of(subject, rise))) ||
               (double)rise.from_ns / 1e9 <= now - late * (1 - 2 * FRINGE)) {
        offer(subject, rise_since(points, last, 0), least_bytes, rises);
    } else {
        offer(subject, rise, least_bytes, rises);
        uint32_t pause = history_point_at(history, (uint64_t)((now - late) * 1e9));
        struct rise earlier = rise_since(points, pause < last ? pause : last, 0);
        earlier.has_stopped = true;
        offer(subject, earlier, least_bytes, rises);
    }
}

static void add_up_sites(const struct analysis_source *source, const struct series_set *set,
                         struct site_totals *sums)
{
    const struct profile *profile = source->profile;
    for (uint32_t id = 1; id < profile->account_count; id++) {
        struct site_totals *sum = &sums[set->of_account[id]];
        sum->rate += (double)account_value(source, id, MEASURE_GROWTH);
        sum->allocated_bytes += (double)profile->accounts[id].figures.allocated_bytes;
        if (profile->account_variances)
            sum->allocated_variance += profile->account_variances[id].allocated_bytes;
    }
}

/* A rise may be spread over so many sites that none is listed. It then shows in the heap, less the
 * sites that are listed or keep growing. */
static void add_spread_rise(const struct finder *finder, const struct analysis *analysis,
                            uint32_t source, const struct series_set *set,
                            const struct site_totals *sums, double *rest, struct rises *rises)
{
    const struct profile_history *history = &finder->profile->history;
    for (uint32_t point = 0; point < history->point_count; point++)
        rest[point] = (double)history->points[point].live_bytes;
    double variance = 0;
    for (uint32_t i = 0; i < set->count; i++) {
        bool is_told = finder->kind == RISES_NOT_SUSTAINED && sums[i + 1].rate > 0;
        for (size_t j = 0; j < rises->count; j++)
            is_told |=
                rises->items[j].source == source && rises->items[j].site + 1 == set->items[i].key;
        for (uint32_t point = 0; is_told && point < history->point_count; point++)
            rest[point] -= set->items[i].bytes[point];
        variance += is_told ? set->items[i].noise_bytes * set->items[i].noise_bytes : 0;
    }
    const struct profile_process *process = &finder->profile->process;
    double heap_bytes = finder->least_bytes / LEAST_SHARE_OF_HEAP;
    if (process->mode != FORMAT_MODE_EXACT)
        variance += heap_bytes * (double)process->interval_bytes;
    struct subject subject = {
        .source = source,
        .is_spread = true,
        .bytes = rest,
        .noise_bytes = sqrt(variance),
        .rate = (double)analysis->sources[source].stackless.value[MEASURE_GROWTH],
        .least_bytes = heap_bytes / 10,
    };
    add_rises(finder, &subject, rises);
}

static bool add_source(const struct analysis *analysis, uint32_t source, enum rises_kind kind,
                       struct rises *rises)
{
    const struct profile *profile = analysis->sources[source].profile;
    const struct profile_history *history = &profile->history;
    struct finder finder = {profile, kind,
                            array_allocate(history->point_count, sizeof *finder.points), 0};
    double *rest = array_allocate(history->point_count, sizeof *rest);
    struct site_totals *sums = array_allocate(SERIES_MOST + 1, sizeof *sums);
    struct series_set set;
    bool ok =
        site_series_create(analysis, source,
                           history_point_at(history, profile->process.duration_ns / 4 * 3), &set) &&
        finder.points && rest && sums;
    if (ok)
        add_up_sites(&analysis->sources[source], &set, sums);
    double heap_bytes = 0;
    uint32_t late_point = history_point_at(history, profile->process.duration_ns / 10 * 9);
    for (uint32_t point = late_point; ok && point < history->point_count; point++) {
        double sum = 0;
        for (uint32_t i = 0; i < set.count; i++)
            sum += set.items[i].bytes[point];
        heap_bytes = fmax(heap_bytes,
                          analysis->is_filtered ? sum : (double)history->points[point].live_bytes);
    }
    finder.least_bytes = fmax(LEAST_BYTES, heap_bytes * LEAST_SHARE_OF_HEAP);
    for (uint32_t i = 0; ok && i < set.count; i++) {
        const struct site_totals *sum = &sums[i + 1];
        struct subject subject = {
            .source = source,
            .site = set.items[i].key - 1,
            .bytes = set.items[i].bytes,
            .noise_bytes = set.items[i].noise_bytes,
            .variance_per_byte = sum->allocated_variance / fmax(sum->allocated_bytes, 1),
            .rate = sum->rate,
            .least_bytes = finder.least_bytes,
        };
        add_rises(&finder, &subject, rises);
    }
    if (ok && !analysis->is_filtered)
        add_spread_rise(&finder, analysis, source, &set, sums, rest, rises);
    series_free(&set);
    free(finder.points);
    free(rest);
    free(sums);
    return ok;
}

bool rises_find(const struct analysis *analysis, enum rises_kind kind, struct rises *rises)
{
    rises->count = 0;
    for (uint32_t i = 0; !analysis->is_diff && !analysis->window && i < analysis->source_count;
         i++) {
        const struct profile *profile = analysis->sources[i].profile;
        bool applies =
            kind == RISES_OF_LAST_MINUTE ? has_last_minute(profile) : profile->history.point_count;
        if (applies && !add_source(analysis, i, kind, rises))
            return false;
    }
    return true;
}
