/* Which rows `top` shows, and which of them has the cursor. */
#include "cli/top/top_view.h"

#include <string.h>
#include <sys/param.h>

static bool contains(const char *string, const char *part)
{
    return string && strcasestr(string, part);
}

/* The filter applies to the table that has the focus. */
static bool passes(const struct top_view *view, const struct analysis *analysis,
                   enum top_table_id table, const struct top_row *row)
{
    if (!view->filter[0] || table != view->focus)
        return true;
    if (table == TOP_THREADS)
        return contains(analysis->threads[row->subject].name, view->filter);
    const struct analysis_location *site = &analysis->locations[row->subject];
    const char *path = site->file ? site->file : analysis->modules[site->module].path;
    return contains(site->function, view->filter) ||
           (path && contains(basename(path), view->filter));
}

const struct top_row *top_view_next_row(const struct top_view *view, const struct top_frame *frame,
                                        enum top_table_id id, const struct top_row *row)
{
    const struct top_table *table = &frame->tables[id];
    for (row = row ? row + 1 : table->rows; row < table->rows + table->count; row++) {
        if (passes(view, frame->analysis, id, row))
            return row;
    }
    return NULL;
}

const struct top_row *top_view_row(const struct top_view *view, const struct top *top,
                                   enum top_table_id table, size_t position)
{
    const struct top_row *row = top_view_next_row(view, &top->frame, table, NULL);
    for (; row && position > 0; position--)
        row = top_view_next_row(view, &top->frame, table, row);
    return row;
}

size_t top_view_place_cursor(struct top_view *view, const struct top_frame *frame,
                             enum top_table_id id)
{
    struct top_cursor *cursor = &view->cursors[id];
    size_t count = 0;
    for (const struct top_row *row = NULL; (row = top_view_next_row(view, frame, id, row));) {
        if (cursor->pinned_key && row->key == cursor->pinned_key)
            cursor->position = count;
        count++;
    }
    cursor->position = MIN(cursor->position, count ? count - 1 : 0);
    return count;
}
