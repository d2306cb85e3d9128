#include "analyzer/analysis/queries/timeline.h"

#include "analyzer/util/map.h"

#include <stdlib.h>

struct ranked_band {
    struct timeline_band band;
    int64_t highest_bytes;
};

static int compare_bands(const void *left_pointer, const void *right_pointer)
{
    const struct ranked_band *left = left_pointer, *right = right_pointer;
    if (left->highest_bytes != right->highest_bytes)
        return left->highest_bytes > right->highest_bytes ? -1 : 1;
    return (left->band.site > right->band.site) - (left->band.site < right->band.site);
}

static bool add_series(struct ranked_band *ranked, const struct profile_series *series,
                       uint32_t point_count)
{
    struct timeline_band *band = &ranked->band;
    if (!band->live_bytes && !(band->live_bytes = calloc(point_count, sizeof *band->live_bytes)))
        return false;
    for (uint32_t i = series->first_point; i < point_count; i++) {
        band->live_bytes[i] = saturating_add(band->live_bytes[i], series->live_bytes[i]);
        ranked->highest_bytes = larger(ranked->highest_bytes, band->live_bytes[i]);
    }
    return true;
}

/* bands has room for one for each series. */
static bool gather_bands(const struct analysis *analysis, struct ranked_band *bands,
                         uint32_t *band_count)
{
    const struct profile_history *history = &analysis->sources[0].profile->history;
    struct map series_of_node = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < history->series_count; i++)
        ok = map_put(&series_of_node, history->series[i].node, 0, i + 1);
    for (uint32_t id = 1; ok && id < analysis->stack_count; id++) {
        const struct analysis_stack *stack = &analysis->stacks[id];
        uint64_t series = map_get(&series_of_node, stack->node, 0);
        if (!series || analysis_stack_is_mapping(analysis, id))
            continue;
        uint32_t index = 0;
        while (index < *band_count && bands[index].band.site != stack->site)
            index++;
        *band_count += index == *band_count;
        bands[index].band.site = stack->site;
        ok = add_series(&bands[index], &history->series[series - 1], history->point_count);
    }
    map_free(&series_of_node);
    return ok;
}

int timeline_create(const struct analysis *analysis, uint32_t band_limit, struct timeline *timeline,
                    struct error *error)
{
    const struct profile_history *history = &analysis->sources[0].profile->history;
    *timeline = (struct timeline){0};
    if (analysis->source_count > 1 || !history->point_count)
        return 0;
    uint32_t count = 0;
    struct ranked_band *bands = calloc((size_t)history->series_count + 1, sizeof *bands);
    timeline->bands = calloc((size_t)history->series_count + 1, sizeof *timeline->bands);
    bool ok = bands && timeline->bands && gather_bands(analysis, bands, &count);
    if (ok)
        qsort(bands, count, sizeof *bands, compare_bands);
    for (uint32_t i = 0; i < count; i++) {
        if (ok && bands[i].highest_bytes > 0 && (!band_limit || i < band_limit))
            timeline->bands[timeline->band_count++] = bands[i].band;
        else
            free(bands[i].band.live_bytes);
    }
    free(bands);
    if (!ok) {
        timeline_free(timeline);
        return error_no_memory(error);
    }
    timeline->points = history->points;
    timeline->point_count = history->point_count;
    return 0;
}

void timeline_free(struct timeline *timeline)
{
    for (uint32_t i = 0; timeline->bands && i < timeline->band_count; i++)
        free(timeline->bands[i].live_bytes);
    free(timeline->bands);
    *timeline = (struct timeline){0};
}
