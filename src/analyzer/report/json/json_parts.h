/* This folder writes reports as JSON. It may use analyzer/report/common.
 *
 * This header has the parts that the JSON of `report`, `diff`, `check` and `rss` share. */
#pragma once

#include "analyzer/analysis/queries/rows.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/report/json/json_stream.h"

enum { JSON_SCHEMA_VERSION = 1 };

/* The members "process" and "processes". */
void json_write_processes(struct json_stream *json, const struct analysis *analysis);
/* The members that name a row of --by process or --by program. */
void json_write_process_group(struct json_stream *json, const struct analysis *analysis,
                              enum grouping_id grouping, uint32_t id);
/* The members "warnings" and "remarks". */
void json_write_notes(struct json_stream *json, const struct analysis *analysis,
                      unsigned view_mask);
void json_write_note_list(struct json_stream *json, const struct notes *notes);
/* The members of a frame. */
void json_write_location(struct json_stream *json, const struct analysis *analysis,
                         uint32_t location);
/* A figure, and beside an estimate its error. */
void json_write_figure(struct json_stream *json, const char *key, const struct figures *figures,
                       enum measure measure, bool is_estimate);
/* "peak_resident_bytes" and "unseen_bytes" of these profiles together. */
void json_write_resident(struct json_stream *json, const struct analysis_source *sources,
                         uint32_t count);
