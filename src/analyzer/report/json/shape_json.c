#include "analyzer/report/json/shape_json.h"

#include "analyzer/report/common/advice.h"
#include "analyzer/report/common/names.h"

static void write_error(struct json_stream *json, const char *key, double error)
{
    json_stream_literal(json, key, quantity_decimal(error, error < 100 ? 2 : 0).text);
}

static void write_histogram(struct json_stream *json, const struct histogram *histogram,
                            bool is_time, bool is_estimate)
{
    json_stream_open(json, is_time ? "lifetimes" : "sizes", '[');
    for (unsigned index = 0; index < HISTOGRAM_CLASSES; index++) {
        const struct histogram_class *found = histogram_class(histogram, index);
        if (!found)
            continue;
        double error = standard_error(found->variance);
        json_stream_open(json, NULL, '{');
        json_stream_integer(json, is_time ? "up_to_ns" : "up_to_bytes", (int64_t)1 << index);
        json_stream_integer(json, "blocks", measure_whole(MEASURE_LIVE_BLOCKS, found->blocks));
        if (is_estimate)
            write_error(json, "blocks_error", error);
        if (!is_time)
            json_stream_integer(json, "bytes", found->bytes);
        if (!is_time && is_estimate)
            write_error(json, "bytes_error", error * (double)histogram_class_mean(found));
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

void shape_json_write(struct json_stream *json, const struct analysis *analysis, uint32_t stack,
                      const struct figures *figures, const struct shape *shape)
{
    write_histogram(json, &shape->sizes, false, analysis->stacks_estimated);
    write_histogram(json, &shape->lifetimes, true, true);
    char advice[NAME_BYTES];
    struct text text = TEXT_IN(advice);
    bool has_advice = stack && advice_add(&text, analysis, stack, figures, shape);
    json_stream_string(json, "advice", has_advice ? advice : NULL);
}
