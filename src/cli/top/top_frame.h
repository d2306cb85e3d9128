/* One reading of a profile for `top`: its sites and threads, with rates since the reading before.
 */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/report/common/quantity.h"
#include "cli/reporting/inputs.h"
#include "shared/base/text.h"

enum top_column {
    TOP_LIVE,
    TOP_BLOCKS,
    TOP_AT_PEAK,
    TOP_CHANGE,
    TOP_ALLOCATED,
    TOP_CALLS,
    TOP_COLUMN_COUNT,
};

struct top_column_info {
    const char *name; /* For --sort. */
    const char *title;
    const char *json_name;
    enum measure measure;
    bool is_rate;
    int least_screen_columns; /* A narrower screen leaves it out. */
};

extern const struct top_column_info top_columns[TOP_COLUMN_COUNT];

enum { TOP_TREND_POINTS = 10, TOP_CELL_COLUMNS = 12 };

struct top_row {
    uint64_t key;     /* The same for a site or thread in every frame. */
    uint32_t subject; /* A location or a thread of the frame's analysis. */
    uint32_t heaviest_stack;
    int64_t measures[TOP_COLUMN_COUNT]; /* As in struct figures. */
    int64_t values[TOP_COLUMN_COUNT];   /* As shown: whole, and per second for a rate. */
    int64_t trend[TOP_TREND_POINTS];    /* Live bytes in the latest frames, oldest first. */
    unsigned trend_count;
    int64_t live_bytes_error; /* The standard error of an estimate. */
};

enum top_table_id { TOP_SITES, TOP_THREADS, TOP_TABLE_COUNT };

struct top_table {
    struct top_row *rows;
    size_t count;
};

struct top_frame {
    struct profile *profile;
    struct analysis *analysis;
    uint64_t read_ns;
    uint64_t elapsed_ns; /* What the rates cover. */
    int64_t resident_bytes;
    bool is_recording;
    /* There is no earlier reading to compare with: the rates are averages since the start. */
    bool is_average;
    struct top_row total;
    struct top_table tables[TOP_TABLE_COUNT];
};

/* Replaces the frame, which starts zeroed, by the present state. After a failure it is unchanged.
 */
int top_frame_advance(struct top_frame *frame, struct inputs *inputs,
                      const struct analysis_options *options, struct error *error);
void top_frame_sort(struct top_frame *frame, enum top_column column);
void top_frame_free(struct top_frame *frame);

/* Returns false for the change column of an average, which would only repeat the live bytes. */
bool top_has_value(const struct top_frame *frame, enum top_column column);
struct quantity top_cell(const struct top_frame *frame, const struct top_row *row,
                         enum top_column column);

/* The texts that the screen and the plain output share. Each is safe for a terminal. */
void top_add_name(struct text *text, const struct top_frame *frame, enum top_table_id table,
                  const struct top_row *row, size_t columns);
void top_add_place(struct text *text, const struct top_frame *frame, enum top_table_id table,
                   const struct top_row *row, size_t columns);
void top_add_state(struct text *text, const struct top_frame *frame);
void top_add_totals(struct text *text, const struct top_frame *frame);
void top_add_rates(struct text *text, const struct top_frame *frame);
