/* Rows as a text table. */
#pragma once

#include "analyzer/report/text/layout.h"

struct text_table {
    const struct rows_query *query;
    const struct rows *rows;
    size_t row_count; /* How many rows to show. Only a compact table may leave some out. */
    /* One line a row, and no headings: for a summary. Otherwise sites show their callers. */
    bool is_compact;
};

/* Writes nothing, and returns false, if there is nothing to show. */
bool table_write(const struct layout *layout, const struct text_table *table);

/* What a row stands for: a function, a path, a thread or a label. Safe for a terminal. */
void table_add_row_name(struct text *text, const struct analysis *analysis,
                        enum grouping_id grouping, const struct row *row, size_t columns);
