#include "analyzer/analysis/queries/timeline.h"

#include "analyzer/analysis/queries/site_series.h"

#include <math.h>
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

/* bands has room for SERIES_MOST. */
static bool gather_bands(const struct analysis *analysis, struct ranked_band *bands,
                         uint32_t *band_count)
{
    uint32_t point_count = analysis->sources[0].profile->history.point_count;
    struct series_set set;
    bool ok = site_series_create(analysis, 0, 0, &set);
    for (uint32_t index = 0; ok && index < set.count; index++) {
        struct ranked_band *ranked = &bands[(*band_count)++];
        ranked->band.site = set.items[index].key - 1;
        ok = (ranked->band.live_bytes = calloc(point_count, sizeof(int64_t)));
        for (uint32_t i = 0; ok && i < point_count; i++) {
            ranked->band.live_bytes[i] = llround(fmin(set.items[index].bytes[i], 0x1p62));
            ranked->highest_bytes = larger(ranked->highest_bytes, ranked->band.live_bytes[i]);
        }
    }
    series_free(&set);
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
    struct ranked_band *bands = calloc(SERIES_MOST, sizeof *bands);
    timeline->bands = calloc(SERIES_MOST, sizeof *timeline->bands);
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
