/* The members of a report that are about time. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/report/json/json_stream.h"

/* Writes the growth in a window. Unlike that of sustained growth, its error is always known. */
void json_write_rate_of_change(struct json_stream *json, const struct figures *figures);

/* Writes `window`, `last_minute`, `rises` and `history`, where they apply. False if there is no
 * memory. */
bool time_json_write(struct json_stream *json, const struct analysis *analysis, enum view_id view);
