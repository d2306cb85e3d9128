#include "cli/top/top_chart.h"

#include <math.h>
#include <sys/param.h>

enum { LEVELS = 8 };

void chart_add_line(struct text *text, const struct chart *chart, int line)
{
    static const char *const blocks[LEVELS + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[LEVELS + 1] = {" ", "_", ".", ".", "-", "=", "=", "#", "#"};
    double range = fmax((double)chart->ceiling - (double)chart->floor, 1);
    for (size_t i = 0; i < chart->count; i++) {
        double share = fmin(fmax(((double)chart->values[i] - (double)chart->floor) / range, 0), 1);
        /* The lowest level is always drawn, as a base line. */
        long level = 1 + lround(share * (chart->height * LEVELS - 1)) - line * LEVELS;
        text_add(text, (chart->has_unicode ? blocks : letters)[MIN(MAX(level, 0), LEVELS)]);
    }
}

void chart_add_sparkline(struct text *text, const int64_t *values, size_t count, bool has_unicode)
{
    struct chart chart = {values, count, INT64_MAX, 0, .height = 1, .has_unicode = has_unicode};
    for (size_t i = 0; i < count; i++) {
        chart.floor = MIN(chart.floor, values[i]);
        chart.ceiling = MAX(chart.ceiling, values[i]);
    }
    /* The scale spans at least 1% of the value, so that tiny changes look flat. */
    chart.ceiling = MAX(chart.ceiling, chart.floor / 100 + MIN(chart.floor, INT64_MAX / 2));
    chart_add_line(text, &chart, 0);
}

int64_t chart_sample_history(const struct profile *profile, int64_t *values, size_t count)
{
    const struct profile_history *history = &profile->history;
    const struct profile_process *process = &profile->process;
    uint32_t next = 0;
    int64_t latest = 0, most = 0;
    bool has_peak = false;
    for (size_t i = 0; i < count; i++) {
        uint64_t end_ns = i + 1 < count ? process->duration_ns / count * (i + 1) : UINT64_MAX;
        bool has_point = next < history->point_count && history->points[next].time_ns <= end_ns;
        values[i] = has_point ? 0 : latest;
        for (; next < history->point_count && history->points[next].time_ns <= end_ns; next++) {
            latest = history->points[next].live_bytes;
            values[i] = MAX(values[i], latest);
        }
        /* The peak may lie between two points. */
        if (!has_peak && process->peak_ns <= end_ns) {
            values[i] = MAX(values[i], profile->totals.max_bytes);
            has_peak = true;
        }
        most = MAX(most, values[i]);
    }
    return most;
}
