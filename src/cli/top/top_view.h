/* The screen of `top`: what the user has chosen, and how it is drawn. */
#pragma once

#include "cli/top/top.h"

enum { TOP_FILTER_BYTES = 128 };

struct top_cursor {
    size_t position;     /* Among the rows that pass the filter. */
    size_t first_shown;  /* The position of the top row on the screen. */
    uint64_t pinned_key; /* The row that the cursor follows through sorting; 0 for none. */
};

struct top_view {
    enum top_table_id focus;
    struct top_cursor cursors[TOP_TABLE_COUNT];
    char filter[TOP_FILTER_BYTES];
    bool is_typing; /* Keys go to the filter. */
    bool is_paused;
    bool shows_stack;
    size_t first_stack_line;
    bool has_unicode;
    struct error problem; /* Why the last reading failed; empty if it did not. */
};

/* The row at a position among those that pass the filter, or NULL. */
const struct top_row *top_view_row(const struct top_view *view, const struct top *top,
                                   enum top_table_id table, size_t position);
/* The first such row after `row`, or the first of all if that is NULL. */
const struct top_row *top_view_next_row(const struct top_view *view, const struct top_frame *frame,
                                        enum top_table_id id, const struct top_row *row);
/* Moves the cursor to its pinned row, or within the table. Returns the number of such rows. */
size_t top_view_place_cursor(struct top_view *view, const struct top_frame *frame,
                             enum top_table_id id);

/* Call this after newterm(). */
void top_view_choose_colours(void);
/* Draws the screen, after moving any cursor that is outside its table back in. */
void top_view_draw(struct top_view *view, const struct top *top);
