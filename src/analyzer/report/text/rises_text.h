/* Lists of what rose, as text. */
#pragma once

#include "analyzer/analysis/queries/rises.h"
#include "analyzer/report/text/layout.h"

/* Writes a heading and up to `limit` lines, or all with 0. An empty list gets a heading only if it
 * is that of a last minute. */
void rises_text_write(const struct layout *layout, enum rises_kind kind, const struct rises *rises,
                      size_t limit);
