/* The lines under a row that give the sizes or lifetimes of its blocks, and what to try. */
#pragma once

#include "analyzer/report/text/layout.h"

/* The rows must have been selected with_shares. */
void shape_text_write_histogram(const struct layout *layout, enum view_id view,
                                const struct rows *rows, const struct row *row, size_t indent);
void shape_text_write_advice(const struct layout *layout, const struct rows *rows,
                             const struct row *row, size_t indent);
