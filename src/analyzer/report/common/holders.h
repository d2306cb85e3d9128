/* The words for the rows of a scan, which all formats share. */
#pragma once

#include "analyzer/analysis/queries/holder_tree.h"
#include "shared/base/text.h"

/* As in JSON: "global", "thread-local". */
const char *holders_kind_name(enum holder_kind kind);

/* The row's name without any count: "main's s (Server) . audit_", "Client from make_client". */
void holders_add_name(struct text *text, const struct analysis *analysis,
                      const struct holder_row *row);
/* The same with its count, where it has one: "9,800 Client from make_client", "12 cycles of Conn".
 */
void holders_add_counted_name(struct text *text, const struct analysis *analysis,
                              const struct holder_row *row);
