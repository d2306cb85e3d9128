#include "analyzer/report/json/time_json.h"

#include "analyzer/analysis/queries/rises.h"
#include "analyzer/report/json/json_parts.h"

#include <math.h>

static void write_time(struct json_stream *json, const char *key, uint64_t time_ns)
{
    json_stream_integer(json, key, (int64_t)(time_ns / 1000000));
}

void json_write_rate_of_change(struct json_stream *json, const struct figures *figures)
{
    bool has_error = figures_error(figures, MEASURE_GROWTH) > 0;
    json_write_figure(json, measures[MEASURE_GROWTH].name, figures, MEASURE_GROWTH, has_error);
    if (!has_error)
        json_stream_integer(json, "growth_bytes_per_second_error", 0);
}

/* Each of several processes has a clock of its own. */
static void write_window(struct json_stream *json, const struct analysis *analysis)
{
    if (!analysis->window || analysis->source_count > 1)
        return;
    const struct profile *profile = analysis->sources[0].profile;
    json_stream_open(json, "window", '{');
    json_stream_bool(json, "is_moment", analysis->window == WINDOW_MOMENT);
    write_time(json, "from_ms", profile->window.from_ns);
    write_time(json, "to_ms", profile->window.to_ns);
    write_time(json, "peak_ms", profile->process.peak_ns);
    json_stream_close(json, '}');
}

static bool write_rises(struct json_stream *json, const char *key, const struct analysis *analysis,
                        enum rises_kind kind)
{
    struct rises rises;
    if (!rises_find(analysis, kind, &rises))
        return false;
    json_stream_open(json, key, '[');
    for (const struct rise *rise = rises.items; rise < rises.items + rises.count; rise++) {
        json_stream_open(json, NULL, '{');
        json_stream_integer(json, "pid", analysis->sources[rise->source].profile->process.pid);
        json_stream_integer(json, "risen_bytes", rise->bytes);
        json_stream_integer(json, "risen_bytes_error", llround(standard_error(rise->variance)));
        write_time(json, "from_ms", rise->from_ns);
        write_time(json, "to_ms", rise->to_ns);
        json_stream_bool(json, "has_stopped", rise->has_stopped);
        if (rise->is_spread || !rise->site) {
            json_stream_literal(json, "frame", "null");
        } else {
            json_stream_open(json, "frame", '{');
            json_write_location(json, analysis, rise->site);
            json_stream_close(json, '}');
        }
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
    return true;
}

static void write_history(struct json_stream *json, const struct analysis *analysis)
{
    if (analysis->source_count > 1) {
        json_stream_literal(json, "history", "null");
        return;
    }
    const struct profile *profile = analysis->sources[0].profile;
    bool has_extremes = profile->process.flags & FORMAT_HAS_LIVES;
    json_stream_open(json, "history", '[');
    for (uint32_t i = 0; i < profile->history.point_count; i++) {
        const struct profile_point *point = &profile->history.points[i];
        json_stream_open(json, NULL, '{');
        write_time(json, "time_ms", point->time_ns);
        json_stream_integer(json, "live_bytes", point->live_bytes);
        json_stream_optional(json, "lowest_bytes", has_extremes, point->lowest_bytes);
        json_stream_optional(json, "highest_bytes", has_extremes, point->highest_bytes);
        json_stream_optional(json, "resident_bytes", point->resident_bytes, point->resident_bytes);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

bool time_json_write(struct json_stream *json, const struct analysis *analysis, enum view_id view)
{
    write_window(json, analysis);
    if (rises_has_last_minute(analysis) &&
        !write_rises(json, "last_minute", analysis, RISES_OF_LAST_MINUTE))
        return false;
    if (view == VIEW_GROWTH && !analysis->is_diff && !analysis->window &&
        !write_rises(json, "rises", analysis, RISES_NOT_SUSTAINED))
        return false;
    write_history(json, analysis);
    return true;
}
