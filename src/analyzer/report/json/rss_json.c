#include "analyzer/report/common/rss.h"
#include "analyzer/report/json/json_parts.h"

#include <math.h>

struct site_keys {
    const char *array, *omitted, *bytes, *count, *pinned;
};

static void write_sites(struct json_stream *json, const struct analysis *analysis,
                        const struct rss_sites *sites, bool is_measured, struct site_keys keys)
{
    if (!is_measured) {
        json_stream_literal(json, keys.array, "null");
        json_stream_literal(json, keys.omitted, "null");
        return;
    }
    const bool knows_pins = profile_knows_every_block(&analysis->sources[0].profile->process);
    json_stream_open(json, keys.array, '[');
    for (size_t i = 0; i < sites->shown_count; i++) {
        const struct rss_site *site = &sites->all.items[i];
        json_stream_open(json, NULL, '{');
        json_write_location(json, analysis, site->location);
        json_stream_optional(json, keys.bytes, site->usage.count, site->usage.bytes);
        json_stream_optional(json, keys.count, site->usage.count, site->usage.count);
        json_stream_optional(json, "resident_bytes", site->usage.count, site->usage.resident_bytes);
        if (keys.pinned)
            json_stream_optional(json, keys.pinned, knows_pins, site->usage.pinned_bytes);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
    json_stream_integer(json, keys.omitted, (int64_t)(sites->all.count - sites->shown_count));
}

static void write_files(struct json_stream *json, const struct rss_report *report)
{
    const struct rss *rss = report->rss;
    json_stream_open(json, "files", '[');
    for (size_t i = 0; i < report->shown_file_count; i++) {
        json_stream_open(json, NULL, '{');
        json_stream_string(json, "path", rss->files.items[i].path);
        json_stream_integer(json, "resident_bytes", rss->files.items[i].resident_bytes);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
    json_stream_integer(json, "omitted_files",
                        (int64_t)(rss->files.count - report->shown_file_count));
}

static void write_figures(struct json_stream *json, const struct rss_report *report)
{
    const struct rss *rss = report->rss;
    json_stream_integer(json, "resident_bytes", rss->kernel_bytes);
    json_stream_open(json, "parts", '{');
    for (enum rss_part part = 0; part < RSS_PART_COUNT; part++)
        json_stream_integer(json, rss_parts[part].key, rss->parts[part]);
    json_stream_close(json, '}');
    json_stream_integer(json, "unexplained_bytes", rss_unexplained_bytes(rss));
    if (report->analysis->totals_estimated)
        json_stream_integer(json, "live_heap_bytes_error", llround(sqrt(rss->live_variance)));
    json_stream_integer(json, "live_bytes", report->analysis->totals.value[MEASURE_LIVE_BYTES]);
    json_stream_optional(json, "free_page_bytes", rss->free_page_bytes >= 0, rss->free_page_bytes);
    json_stream_integer(json, "lazy_free_bytes", rss->lazy_free_bytes);
    json_stream_integer(json, "swapped_bytes", rss->swapped_bytes);
}

void rss_report_write_json(FILE *stream, const struct rss_report *report)
{
    const struct profile_process *process = rss_report_process(report);
    struct json_stream json = {.stream = stream};
    json_stream_open(&json, NULL, '{');
    json_stream_integer(&json, "schema", JSON_SCHEMA_VERSION);
    json_write_processes(&json, report->analysis);
    write_figures(&json, report);
    write_sites(
        &json, report->analysis, &report->blocks, process->mode == FORMAT_MODE_EXACT,
        (struct site_keys){"sites", "omitted_sites", "live_bytes", "live_blocks", "pinned_bytes"});
    write_sites(&json, report->analysis, &report->pins, profile_knows_every_block(process),
                (struct site_keys){"pinning_sites", "omitted_pinning_sites", "live_bytes",
                                   "live_blocks", "pinned_bytes"});
    write_sites(&json, report->analysis, &report->mappings, process->flags & FORMAT_TRACKS_MAPPINGS,
                (struct site_keys){"mapping_sites", "omitted_mapping_sites", "mapped_bytes",
                                   "mapped_blocks", NULL});
    write_files(&json, report);
    json_write_note_list(&json, &report->notes);
    json_stream_close(&json, '}');
}
