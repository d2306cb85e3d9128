#include "analyzer/report/json/holders_json.h"

#include "analyzer/report/common/holders.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/json/json_parts.h"

struct tree_writer {
    struct json_stream *json;
    const struct analysis *analysis;
    const struct holder_row *rows;
    size_t limit;
    enum holders_json_detail detail;
};

static void write_children(const struct tree_writer *writer, const char *key,
                           const char *omitted_key, uint32_t parent);

static void write_text(const struct tree_writer *writer, const struct holder_row *row)
{
    enum { PLACE_COLUMNS = 48 };
    char buffer[2 * NAME_BYTES];
    struct text text = TEXT_IN(buffer);
    holders_add_counted_name(&text, writer->analysis, row);
    json_stream_string(writer->json, "text", text.data);
    text_cut(&text, 0);
    if (row->site)
        name_add_place(&text, writer->analysis, row->site, PLACE_COLUMNS);
    json_stream_string(writer->json, "place", text.data);
}

static void write_row(const struct tree_writer *writer, uint32_t id)
{
    struct json_stream *json = writer->json;
    const struct holder_row *row = &writer->rows[id];
    char buffer[2 * NAME_BYTES];
    struct text name = TEXT_IN(buffer);
    holders_add_name(&name, writer->analysis, row);
    json_stream_open(json, NULL, '{');
    json_stream_string(json, "name", name.data);
    json_stream_string(json, "kind", holders_kind_name(row->kind));
    json_stream_integer(json, "retained_bytes", row->retained.bytes);
    json_stream_integer(json, "retained_blocks", row->retained.blocks);
    if (writer->analysis->is_diff) {
        json_stream_integer(json, "retained_bytes_before", row->before.bytes);
        json_stream_integer(json, "retained_blocks_before", row->before.blocks);
    }
    if (row->flags & HOLDER_IS_LOST) {
        json_stream_bool(json, "is_cycle", row->flags & HOLDER_IS_CYCLE);
        json_stream_integer(json, "structure_count", row->structure_count);
    }
    if (row->flags & HOLDER_IS_GROUP) {
        json_stream_string(json, "type", row->name);
        json_stream_integer(json, "bytes", row->own.bytes);
        json_stream_integer(json, "blocks", row->own.blocks);
        json_stream_string(json, "path", row->path);
    }
    if (writer->detail == HOLDERS_JSON_WITH_TEXT) {
        write_text(writer, row);
    } else if (row->site) {
        json_stream_open(json, "site", '{');
        json_write_location(json, writer->analysis, row->site);
        json_stream_close(json, '}');
    }
    write_children(writer, "held", "omitted_held", id);
    json_stream_close(json, '}');
}

static void write_children(const struct tree_writer *writer, const char *key,
                           const char *omitted_key, uint32_t parent)
{
    size_t count = 0;
    json_stream_open(writer->json, key, '[');
    for (uint32_t id = writer->rows[parent].first_child; id; id = writer->rows[id].next_sibling)
        if (count++ < writer->limit || !writer->limit)
            write_row(writer, id);
    json_stream_close(writer->json, ']');
    if (writer->limit && count > writer->limit)
        json_stream_integer(writer->json, omitted_key, (int64_t)(count - writer->limit));
}

void holders_json_write(struct json_stream *json, const struct analysis *analysis,
                        const struct holder_tree *tree, size_t limit,
                        enum holders_json_detail detail)
{
    const struct tree_writer writer = {json, analysis, tree->rows.items, limit, detail};
    const uint64_t pause_ns =
        analysis->sources[analysis->source_count - 1].profile->process.pause_ns;
    json_stream_optional(json, "pause_ms", tree->has_holders,
                         (int64_t)((pause_ns + 999999) / 1000000));
    if (tree->has_holders)
        write_children(&writer, "holders", "omitted_holders", HOLDER_TREE_HELD);
    else
        json_stream_literal(json, "holders", "null");
    write_children(&writer, "lost", "omitted_lost", HOLDER_TREE_LOST);
}
