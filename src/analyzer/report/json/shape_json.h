/* The members of a stack or a group that the views of shapes add. */
#pragma once

#include "analyzer/analysis/model/shapes.h"
#include "analyzer/report/json/json_stream.h"

/* `sizes`, `lifetimes` and `advice`. `stack` is the row's largest, or 0 if no advice is wanted. */
void shape_json_write(struct json_stream *json, const struct analysis *analysis, uint32_t stack,
                      const struct figures *figures, const struct shape *shape);
