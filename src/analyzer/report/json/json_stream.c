#include "analyzer/report/json/json_stream.h"

#include "analyzer/report/common/escape.h"

#include <inttypes.h>

/* The document's members and their elements get lines of their own, and the rest shares those. */
enum { LINE_DEPTH = 2 };

static void start_value(struct json_stream *json, const char *key)
{
    if (json->is_one_line || json->depth > LINE_DEPTH)
        fputs(!json->needs_comma ? "" : json->is_dense ? "," : ", ", json->stream);
    else if (json->depth)
        fprintf(json->stream, "%s\n%*s", json->needs_comma ? "," : "", 2 * json->depth, "");
    if (key) {
        fputc('"', json->stream);
        fputs(key, json->stream);
        fputs(json->is_dense ? "\":" : "\": ", json->stream);
    }
    json->needs_comma = true;
}

void json_stream_open(struct json_stream *json, const char *key, char bracket)
{
    start_value(json, key);
    fputc(bracket, json->stream);
    json->depth++;
    json->needs_comma = false;
}

void json_stream_close(struct json_stream *json, char bracket)
{
    if (json->depth-- <= LINE_DEPTH && json->needs_comma && !json->is_one_line)
        fprintf(json->stream, "\n%*s", 2 * json->depth, "");
    fputc(bracket, json->stream);
    if (!json->depth)
        fputc('\n', json->stream);
    json->needs_comma = true;
}

void json_stream_string(struct json_stream *json, const char *key, const char *value)
{
    start_value(json, key);
    escape_write_json(json->stream, value);
}

void json_stream_integer(struct json_stream *json, const char *key, int64_t value)
{
    start_value(json, key);
    fprintf(json->stream, "%" PRId64, value);
}

void json_stream_integers(struct json_stream *json, const char *key, const int64_t *values,
                          size_t count)
{
    json_stream_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        json_stream_integer(json, NULL, values[i]);
    json_stream_close(json, ']');
}

void json_stream_optional(struct json_stream *json, const char *key, bool is_known, int64_t value)
{
    if (is_known)
        json_stream_integer(json, key, value);
    else
        json_stream_literal(json, key, "null");
}

void json_stream_bool(struct json_stream *json, const char *key, bool value)
{
    json_stream_literal(json, key, value ? "true" : "false");
}

void json_stream_literal(struct json_stream *json, const char *key, const char *value)
{
    start_value(json, key);
    fputs(value, json->stream);
}
