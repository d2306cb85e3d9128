/* Writes JSON as it goes: a report of every stack is far too large to build in memory first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set the stream and the layout, and zero the rest. In each function, key is NULL for an element of
 * an array. */
struct json_stream {
    FILE *stream;
    bool is_one_line; /* Set this to write the whole document on one line. */
    bool is_dense;    /* With is_one_line, this also leaves out the spaces. */
    int depth;
    bool needs_comma;
};

/* bracket is '{' or '[', and then '}' or ']'. */
void json_stream_open(struct json_stream *json, const char *key, char bracket);
void json_stream_close(struct json_stream *json, char bracket);

/* null for NULL. */
void json_stream_string(struct json_stream *json, const char *key, const char *value);
void json_stream_integer(struct json_stream *json, const char *key, int64_t value);
void json_stream_integers(struct json_stream *json, const char *key, const int64_t *values,
                          size_t count);
/* null unless it is known. */
void json_stream_optional(struct json_stream *json, const char *key, bool is_known, int64_t value);
void json_stream_bool(struct json_stream *json, const char *key, bool value);
/* A value that is JSON already. */
void json_stream_literal(struct json_stream *json, const char *key, const char *value);
