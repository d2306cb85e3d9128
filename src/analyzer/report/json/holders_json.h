/* The tree of a scan as JSON. */
#pragma once

#include "analyzer/analysis/queries/holder_tree.h"
#include "analyzer/report/json/json_stream.h"

/* The page also needs each row as the text report words it. */
enum holders_json_detail { HOLDERS_JSON_PLAIN, HOLDERS_JSON_WITH_TEXT };

/* Writes the members "pause_ms", "holders" and "lost", with at most `limit` rows under each row. A
 * limit of 0 shows all. */
void holders_json_write(struct json_stream *json, const struct analysis *analysis,
                        const struct holder_tree *tree, size_t limit,
                        enum holders_json_detail detail);
