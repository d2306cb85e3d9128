#include "analyzer/profile/read/old_history.h"

#include "analyzer/profile/model/limits.h"
#include "analyzer/util/map.h"

#include <stdlib.h>

/* A series stands for a whole stack, so its levels go to the stack's first account. */
static bool find_first_accounts(const struct profile *profile, const struct profile_series *series,
                                uint32_t series_count, struct map *accounts)
{
    bool ok = true;
    for (uint32_t i = 0; ok && i < series_count; i++)
        ok = map_put(accounts, series[i].node, 0, UINT64_MAX);
    for (uint32_t id = 1; ok && series_count && id < profile->account_count; id++) {
        const struct profile_account *account = &profile->accounts[id];
        if (account->kind == FORMAT_ACCOUNT_HEAP && map_get(accounts, account->node, 0) > id)
            ok = map_put(accounts, account->node, 0, id);
    }
    return ok;
}

int old_history_adopt(struct source *source, struct profile *profile,
                      const struct profile_series *series, uint32_t series_count,
                      const int64_t *values)
{
    struct profile_history *history = &profile->history;
    for (uint32_t i = 0; i < series_count; i++)
        if (series[i].node >= profile->node_count || series[i].first_point >= history->point_count)
            return source_damaged(source, "a series of the history has an impossible reference");
    struct map accounts = {0};
    ARRAY(struct profile_level) levels = {0};
    bool ok = find_first_accounts(profile, series, series_count, &accounts);
    for (uint32_t index = 0; ok && index < history->point_count; index++) {
        struct profile_point *point = &history->points[index];
        point->lowest_bytes = point->highest_bytes = point->live_bytes;
        point->highest_ns = point->reading_ns = point->time_ns;
        point->first_level = (uint32_t)levels.count;
        for (uint32_t i = 0; ok && i < series_count; i++) {
            uint64_t account = map_get(&accounts, series[i].node, 0);
            int64_t bytes = values[(size_t)i * history->point_count + index];
            if (bytes && index >= series[i].first_point && account != UINT64_MAX)
                ok = ARRAY_APPEND(
                    &levels, (struct profile_level){.account = (uint32_t)account, .bytes = bytes});
        }
        point->level_count = (uint32_t)levels.count - point->first_level;
    }
    map_free(&accounts);
    free(history->levels);
    history->levels = levels.items;
    history->level_count = (uint32_t)levels.count;
    return ok ? 0 : error_no_memory(source->error);
}

/* `records` are those of all points but the present. */
static bool gather_series(struct unfinished *load, const struct format_point *records,
                          struct profile_series *series, uint32_t *count, int64_t *values)
{
    const struct format_total *totals = load->totals.records;
    struct map live_bytes = {0};
    bool ok = true;
    for (uint32_t id = 1; ok && id < load->totals.count; id++)
        if (totals[id].subject && totals[id].kind == FORMAT_ACCOUNT_HEAP &&
            totals[id].live_bytes > 0)
            ok = map_put(&live_bytes, totals[id].subject, 0, (uint64_t)totals[id].live_bytes);
    uint32_t present = load->profile->history.point_count - 1;
    for (uint32_t id = 1; ok && id < load->series.count && id < FORMAT_HISTORY_SERIES; id++) {
        const struct format_series *record =
            (const struct format_series *)load->series.records + id;
        if (!record->node)
            continue;
        uint32_t first = 0;
        while (first < present && records[first].time_ns < record->since_ns)
            first++;
        series[(*count)++] = (struct profile_series){record->node, first};
        for (uint32_t i = 0; i < present; i++)
            *values++ = (int64_t)records[i].series_steps[id] * FORMAT_TOTAL_STEP_BYTES;
        *values++ = (int64_t)map_get(&live_bytes, record->node, 0);
    }
    map_free(&live_bytes);
    return ok;
}

int old_history_make(struct unfinished *load, struct profile_point present)
{
    struct profile *profile = load->profile;
    struct profile_history *history = &profile->history;
    const struct format_point *records = load->points.records;
    const struct format_point *end = records + load->points.count;
    while (records < end && !records->time_ns)
        records++;
    while (records < end && end[-1].time_ns == present.time_ns)
        end--;

    if (!(history->points = calloc((size_t)(end - records) + 1, sizeof *history->points)))
        return error_no_memory(load->source->error);
    for (const struct format_point *record = records; record < end; record++)
        history->points[history->point_count++] = (struct profile_point){
            .time_ns = record->time_ns,
            .live_bytes = figure_clamp(record->live_bytes),
            .resident_bytes = record->resident_bytes,
            .allocated_bytes = record->allocated_bytes,
            .allocated_blocks = (int64_t)((uint64_t)record->allocated_blocks >> load->count_shift),
        };
    history->points[history->point_count++] = present;

    struct profile_series series[FORMAT_HISTORY_SERIES];
    uint32_t count = 0;
    int64_t *values =
        array_allocate((size_t)FORMAT_HISTORY_SERIES * history->point_count, sizeof *values);
    int result = values && gather_series(load, records, series, &count, values)
                     ? old_history_adopt(load->source, profile, series, count, values)
                     : error_no_memory(load->source->error);
    free(values);
    return result;
}
