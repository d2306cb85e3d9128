#include "cli/top/top_frame.h"

#include "analyzer/analysis/queries/rows.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/report/text/layout.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/map.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

/* A damaged file can hold any figure, so rates and errors are clamped to fit an int64_t. */
#define MOST_SHOWN 1e18

const struct top_column_info top_columns[TOP_COLUMN_COUNT] = {
    [TOP_LIVE] = {"live", "LIVE", "live_bytes", MEASURE_LIVE_BYTES, false, 0},
    [TOP_BLOCKS] = {"blocks", "BLOCKS", "live_blocks", MEASURE_LIVE_BLOCKS, false, 112},
    [TOP_AT_PEAK] = {"peak", "AT PEAK", "bytes_at_peak", MEASURE_BYTES_AT_PEAK, false, 130},
    [TOP_CHANGE] = {"change", "CHANGE/s", "live_bytes_per_second", MEASURE_LIVE_BYTES, true, 50},
    [TOP_ALLOCATED] = {"allocated", "ALLOC/s", "allocated_bytes_per_second",
                       MEASURE_ALLOCATED_BYTES, true, 100},
    [TOP_CALLS] = {"allocations", "CALLS/s", "allocated_blocks_per_second",
                   MEASURE_ALLOCATED_BLOCKS, true, 80},
};

/* IDs differ from one analysis to the next, so a row is known by its names. */
static uint64_t key_of(const struct analysis *analysis, enum top_table_id table, uint32_t subject)
{
    if (table == TOP_THREADS) {
        const struct analysis_thread *thread = &analysis->threads[subject];
        return thread->tid ? thread->tid : map_hash_string(thread->name);
    }
    const struct analysis_location *site = &analysis->locations[subject];
    if (!site->function)
        return map_hash(map_hash_string(analysis->modules[site->module].path), site->address);
    return map_hash(map_hash_string(site->function), map_hash_string(site->file) + site->line);
}

static int64_t rate_of(enum measure measure, int64_t now, int64_t before, uint64_t elapsed_ns)
{
    double rate = ((double)now - (double)before) * 1e9 / (double)MAX(elapsed_ns, 1);
    if (measures[measure].unit == UNIT_BLOCKS)
        rate /= FORMAT_ONE_BLOCK;
    return llround(fmin(fmax(rate, measure == MEASURE_LIVE_BYTES ? -MOST_SHOWN : 0), MOST_SHOWN));
}

/* `before` is the same row one frame ago, or zeroed if it is new. */
static void fill_row(const struct top_frame *frame, struct top_row *row,
                     const struct figures *figures, const struct top_row *before)
{
    for (enum top_column column = 0; column < TOP_COLUMN_COUNT; column++) {
        enum measure measure = top_columns[column].measure;
        int64_t value = row->measures[column] = figures->value[measure];
        int64_t earlier = frame->is_average ? 0 : before->measures[column];
        row->values[column] = top_columns[column].is_rate
                                  ? rate_of(measure, value, earlier, frame->elapsed_ns)
                                  : measure_whole(measure, value);
    }
    row->live_bytes_error = llround(fmin(figures_error(figures, MEASURE_LIVE_BYTES), MOST_SHOWN));
    unsigned kept = MIN(before->trend_count, TOP_TREND_POINTS - 1);
    memcpy(row->trend, before->trend + before->trend_count - kept, kept * sizeof *row->trend);
    row->trend[kept] = row->values[TOP_LIVE];
    row->trend_count = kept + 1;
}

static int fill_table(struct top_frame *frame, enum top_table_id id, const struct top_table *before,
                      struct error *error)
{
    static const struct top_row new_row;
    struct rows_query query = {
        .view = VIEW_LIVE,
        .grouping = id == TOP_SITES ? GROUPING_SITE : GROUPING_THREAD,
        .keep_zeros = true,
    };
    struct rows rows;
    int result = rows_select(frame->analysis, &query, &rows, error);
    if (result < 0)
        return result;
    struct top_table *table = &frame->tables[id];
    struct map positions = {0};
    table->rows = calloc(rows.count + 1, sizeof *table->rows);
    bool has_memory = table->rows && map_reserve(&positions, before->count);
    for (size_t i = 0; has_memory && i < before->count; i++)
        map_put(&positions, before->rows[i].key, 0, i + 1);
    for (size_t i = 0; has_memory && i < rows.count; i++) {
        struct top_row *row = &table->rows[table->count++];
        row->subject = rows.items[i].subject;
        row->heaviest_stack = rows.items[i].heaviest_stack;
        row->key = key_of(frame->analysis, id, row->subject);
        uint64_t position = map_get(&positions, row->key, 0);
        fill_row(frame, row, &rows.items[i].figures,
                 position ? &before->rows[position - 1] : &new_row);
    }
    map_free(&positions);
    rows_free(&rows);
    return has_memory ? 0 : error_no_memory(error);
}

static int fill_frame(struct top_frame *frame, const struct top_frame *before, struct error *error)
{
    static const struct top_frame start;
    const struct profile_process *process = &frame->profile->process;
    /* After an exec the earlier frame belongs to another program, so rates start anew. */
    if (before->profile && before->profile->process.start_unix_ns != process->start_unix_ns)
        before = &start;
    frame->is_average = !before->profile || !frame->is_recording;
    frame->elapsed_ns = frame->is_average ? process->duration_ns : frame->read_ns - before->read_ns;
    fill_row(frame, &frame->total, &frame->analysis->totals, &before->total);
    int result = 0;
    for (enum top_table_id id = 0; id < TOP_TABLE_COUNT && result == 0; id++)
        result = fill_table(frame, id, &before->tables[id], error);
    return result;
}

int top_frame_advance(struct top_frame *frame, struct inputs *inputs,
                      const struct analysis_options *options, struct error *error)
{
    struct top_frame next = {.is_recording = input_is_recording(&inputs->items[0])};
    next.read_ns = clock_ns(CLOCK_MONOTONIC);
    int result = inputs_read(inputs, 0, error);
    if (result < 0)
        return result;
    next.profile = inputs->profiles[0];
    inputs->profiles[0] = NULL;
    next.resident_bytes = profile_last_resident_bytes(next.profile);
    const struct profile *profiles[] = {next.profile};
    result = analysis_create(profiles, 1, options, &next.analysis, error);
    if (result == 0)
        result = fill_frame(&next, frame, error);
    top_frame_free(result == 0 ? frame : &next);
    if (result == 0)
        *frame = next;
    return result;
}

static int descending(int64_t left, int64_t right)
{
    return (left < right) - (left > right);
}

/* Ties are broken in the same way in every frame, so that rows do not jump about. */
static int compare_rows(const void *left_row, const void *right_row, void *column_pointer)
{
    const struct top_row *left = left_row, *right = right_row;
    enum top_column column = *(enum top_column *)column_pointer;
    int order = descending(left->values[column], right->values[column]);
    if (order == 0)
        order = descending(left->values[TOP_LIVE], right->values[TOP_LIVE]);
    if (order == 0)
        order = descending(left->values[TOP_AT_PEAK], right->values[TOP_AT_PEAK]);
    return order ? order : descending((int64_t)left->key, (int64_t)right->key);
}

void top_frame_sort(struct top_frame *frame, enum top_column column)
{
    for (struct top_table *table = frame->tables; table < frame->tables + TOP_TABLE_COUNT; table++)
        qsort_r(table->rows, table->count, sizeof *table->rows, compare_rows, &column);
}

void top_frame_free(struct top_frame *frame)
{
    for (enum top_table_id id = 0; id < TOP_TABLE_COUNT; id++)
        free(frame->tables[id].rows);
    if (frame->analysis)
        analysis_destroy(frame->analysis);
    profile_free(frame->profile);
}

bool top_has_value(const struct top_frame *frame, enum top_column column)
{
    return column != TOP_CHANGE || !frame->is_average;
}

struct quantity top_cell(const struct top_frame *frame, const struct top_row *row,
                         enum top_column column)
{
    enum measure measure = top_columns[column].measure;
    int64_t value = row->values[column];
    if (!top_has_value(frame, column))
        return (struct quantity){"-"};
    if (column == TOP_CHANGE)
        return quantity_of_change(measure, value);
    return measures[measure].unit == UNIT_BLOCKS ? quantity_count(value) : quantity_bytes(value);
}

void top_add_name(struct text *text, const struct top_frame *frame, enum top_table_id table,
                  const struct top_row *row, size_t columns)
{
    if (table == TOP_SITES) {
        name_add_location(text, frame->analysis, row->subject, columns);
        return;
    }
    const char *name = frame->analysis->threads[row->subject].name;
    name_add_fitted(text, name && *name ? name : "(no name)", columns);
}

void top_add_place(struct text *text, const struct top_frame *frame, enum top_table_id table,
                   const struct top_row *row, size_t columns)
{
    if (table == TOP_SITES) {
        name_add_place(text, frame->analysis, row->subject, columns);
        return;
    }
    const struct analysis_thread *thread = &frame->analysis->threads[row->subject];
    text_add_decimal(text, thread->tid ? thread->tid : thread->thread_count);
    if (thread->state != FORMAT_THREAD_RUNNING)
        text_add(text, thread->tid ? ", exited" : " that exited");
}

void top_add_state(struct text *text, const struct top_frame *frame)
{
    const struct profile_process *process = &frame->profile->process;
    text_add_format(text, "process %u, %s mode, ", process->pid, notes_mode_name(process->mode));
    if (frame->is_recording)
        text_add_format(text, "running for %s", quantity_duration(process->duration_ns).text);
    else
        notes_add_ending(text, process);
}

void top_add_totals(struct text *text, const struct top_frame *frame)
{
    const struct top_row *total = &frame->total;
    text_add_format(text, "Live %s in %s blocks, peak %s", top_cell(frame, total, TOP_LIVE).text,
                    top_cell(frame, total, TOP_BLOCKS).text,
                    top_cell(frame, total, TOP_AT_PEAK).text);
    if (frame->resident_bytes > 0)
        text_add_format(text, ", resident %s", quantity_bytes(frame->resident_bytes).text);
}

void top_add_rates(struct text *text, const struct top_frame *frame)
{
    const struct top_row *total = &frame->total;
    text_add_format(text, "%s %s/s in %s calls/s, ", frame->is_average ? "Allocated" : "Allocating",
                    top_cell(frame, total, TOP_ALLOCATED).text,
                    top_cell(frame, total, TOP_CALLS).text);
    if (frame->is_average)
        text_add(text, "on average since the start");
    else
        text_add_format(text, "changing by %s/s", top_cell(frame, total, TOP_CHANGE).text);
}
