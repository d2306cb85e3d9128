/* The history of an unfinished file: its points in order, and one more for the present. */
#include "analyzer/profile/read/unfinished.h"
#include "analyzer/util/map.h"

#include <stdlib.h>

static int compare_times(const void *left, const void *right)
{
    uint64_t first = ((const struct format_point *)left)->time_ns;
    uint64_t second = ((const struct format_point *)right)->time_ns;
    return (first > second) - (first < second);
}

/* Reads the points again. One whose time has changed was being rewritten during the first read. */
static int drop_torn_points(struct unfinished *load)
{
    struct table_copy again = {0};
    int result = table_load(load->source, FORMAT_CHUNK_POINTS, &again);
    struct format_point *points = load->points.records;
    const struct format_point *later = again.records;
    for (uint32_t id = 1; !result && id < load->points.count; id++)
        if (id >= again.count || later[id].time_ns != points[id].time_ns)
            points[id].time_ns = 0;
    free(again.records);
    return result;
}

int unfinished_copy_points(struct unfinished *load)
{
    int result = table_load(load->source, FORMAT_CHUNK_POINTS, &load->points);
    if (!result && load->source->locked)
        result = drop_torn_points(load);
    if (!result)
        qsort(load->points.records, load->points.count, sizeof(struct format_point), compare_times);
    return result;
}

static struct profile_point present_point(struct profile *profile,
                                          const struct format_point *latest)
{
    struct profile_process *process = &profile->process;
    if (process->duration_ns < latest->time_ns)
        process->duration_ns = latest->time_ns;
    if (process->duration_ns < process->peak_ns)
        process->duration_ns = process->peak_ns;
    return (struct profile_point){
        .time_ns = process->duration_ns,
        .live_bytes = profile->totals.live_bytes,
        .resident_bytes = latest->time_ns == process->duration_ns ? latest->resident_bytes : 0,
        .allocated_bytes = profile->totals.allocated_bytes,
        .allocated_blocks = profile->totals.allocated_blocks,
    };
}

/* `records` are those of all points but the present. */
static bool add_series(struct profile_history *history, const struct format_point *records,
                       uint32_t column, const struct format_series *record, int64_t present_bytes)
{
    struct profile_series series = {.node = record->node};
    if (!(series.live_bytes = calloc(history->point_count, sizeof *series.live_bytes)))
        return false;
    uint32_t present = history->point_count - 1;
    while (series.first_point < present && records[series.first_point].time_ns < record->since_ns)
        series.first_point++;
    for (uint32_t i = series.first_point; i < present; i++)
        series.live_bytes[i] = (int64_t)records[i].series_steps[column] * FORMAT_TOTAL_STEP_BYTES;
    series.live_bytes[present] = present_bytes;
    history->series[history->series_count++] = series;
    return true;
}

static bool add_all_series(struct unfinished *load, const struct format_point *records)
{
    struct profile_history *history = &load->profile->history;
    const struct format_series *series = load->series.records;
    const struct format_total *totals = load->totals.records;
    struct map live_bytes = {0};
    bool done = (history->series = calloc(load->series.count, sizeof *history->series));
    for (uint32_t id = 1; done && id < load->totals.count; id++)
        if (totals[id].subject && totals[id].kind == FORMAT_ACCOUNT_HEAP &&
            totals[id].live_bytes > 0)
            done = map_put(&live_bytes, totals[id].subject, 0, (uint64_t)totals[id].live_bytes);
    for (uint32_t id = 1; done && id < load->series.count && id < FORMAT_HISTORY_SERIES; id++)
        if (series[id].node)
            done = add_series(history, records, id, &series[id],
                              (int64_t)map_get(&live_bytes, series[id].node, 0));
    map_free(&live_bytes);
    return done;
}

int unfinished_make_history(struct unfinished *load)
{
    struct profile_history *history = &load->profile->history;
    const struct format_point *records = load->points.records;
    const struct format_point *end = records + load->points.count;
    struct profile_point present = present_point(load->profile, end - 1);
    while (records < end && !records->time_ns)
        records++;
    while (records < end && end[-1].time_ns == present.time_ns)
        end--;

    if (!(history->points = calloc((size_t)(end - records) + 1, sizeof *history->points)))
        return error_no_memory(load->source->error);
    for (const struct format_point *record = records; record < end; record++)
        history->points[history->point_count++] = (struct profile_point){
            record->time_ns,
            figure_clamp(record->live_bytes),
            record->resident_bytes,
            record->allocated_bytes,
            (int64_t)((uint64_t)record->allocated_blocks >> load->count_shift),
            0,
            0};
    history->points[history->point_count++] = present;
    return add_all_series(load, records) ? 0 : error_no_memory(load->source->error);
}
