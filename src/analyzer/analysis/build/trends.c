#include "analyzer/analysis/build/trends.h"

#include "analyzer/analysis/build/growth.h"

#include <math.h>
#include <stdlib.h>

/* Unexplained growth below this share of the explained growth is taken for rounding error. */
#define LEAST_UNEXPLAINED_SHARE 0.1

static struct growth_point point_of(const struct profile *profile, uint32_t index, double bytes)
{
    return (struct growth_point){.seconds = (double)profile->history.points[index].time_ns / 1e9,
                                 .bytes = bytes};
}

static int64_t rate_of(const struct profile *profile, struct growth_point *points, size_t count)
{
    double rate = growth_rate(points, count, profile->process.state == FORMAT_STATE_EXITED);
    return llround(fmin(rate, 0x1p52));
}

static int64_t series_rate(const struct profile *profile, const struct profile_series *series,
                           struct growth_point *points)
{
    size_t count = 0;
    for (uint32_t i = series->first_point; i < profile->history.point_count; i++)
        points[count++] = point_of(profile, i, (double)series->live_bytes[i]);
    return rate_of(profile, points, count);
}

/* The growth rate of the heap minus the series that grow, or minus all series if rates is NULL. */
static int64_t rate_of_rest(const struct profile *profile, const int64_t *rates,
                            struct growth_point *points)
{
    const struct profile_history *history = &profile->history;
    for (uint32_t i = 0; i < history->point_count; i++)
        points[i] = point_of(profile, i, (double)history->points[i].live_bytes);
    for (uint32_t id = 0; id < history->series_count; id++) {
        const struct profile_series *series = &history->series[id];
        for (uint32_t i = series->first_point; (!rates || rates[id]) && i < history->point_count;
             i++)
            points[i].bytes -= (double)series->live_bytes[i];
    }
    return rate_of(profile, points, history->point_count);
}

static int64_t unexplained_rate(const struct profile *profile, const int64_t *rates,
                                struct growth_point *points)
{
    const struct profile_process *process = &profile->process;
    double explained = 0;
    for (uint32_t id = 0; id < profile->history.series_count; id++)
        explained += (double)rates[id];
    double noise = explained * LEAST_UNEXPLAINED_SHARE;
    int64_t rate = rate_of_rest(profile, rates, points);
    if (process->mode == FORMAT_MODE_COUNT) {
        /* Exact totals less sampled stacks leave the sampling error: allow twice its size. */
        double seconds = fmax((double)process->duration_ns / 1e9, 1e-3);
        noise += 2 * sqrt(explained * (double)process->interval_bytes / seconds);
    } else if (!rate) {
        /* The swings of a large stack may hide the growth, so try again without any series. */
        rate = rate_of_rest(profile, NULL, points);
    }
    return (double)rate > noise ? rate : 0;
}

bool trends_find(const struct profile *profile, struct trends *trends)
{
    const struct profile_history *history = &profile->history;
    struct growth_point *points = calloc((size_t)history->point_count + 1, sizeof *points);
    int64_t *rates = points ? calloc((size_t)history->series_count + 1, sizeof *rates) : NULL;
    for (uint32_t id = 0; rates && id < history->series_count; id++)
        rates[id] = series_rate(profile, &history->series[id], points);
    *trends = (struct trends){rates, rates ? unexplained_rate(profile, rates, points) : 0};
    free(points);
    return rates;
}
