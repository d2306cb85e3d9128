#include "analyzer/report/text/table.h"

#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/common/several.h"
#include "analyzer/report/common/wording.h"
#include "analyzer/report/text/callers.h"
#include "analyzer/report/text/shape_text.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIGURE_COLUMNS = 4,
    GAP = 2,
    MOST_PADDED_NAME_COLUMNS = 48,
    MOST_PLACE_COLUMNS = 32,
    COMPACT_VALUE_COLUMNS = 10,
    COMPACT_SHARE_COLUMNS = 5,
};

/* Value, error, share and companion; in a diff before, after, change and error. */
struct cells {
    struct quantity of[FIGURE_COLUMNS];
};

enum { CELL_VALUE, CELL_ERROR, CELL_SHARE, CELL_COMPANION };
enum { CELL_BEFORE, CELL_AFTER, CELL_CHANGE, CELL_CHANGE_ERROR };

/* What follows the rows. */
struct table_rest {
    size_t row_count; /* Of those that are not shown. */
    int64_t value;
    int64_t stackless_value;
    int64_t difference; /* The total minus everything above. */
};

struct printer {
    int64_t sum_of_rows; /* With the omitted ones, and the blocks without a stack. */
    const struct layout *layout;
    const struct analysis *analysis;
    const struct text_table *table;
    const struct view *view;
    enum grouping_id grouping;
    size_t widths[FIGURE_COLUMNS]; /* 0: the column is left out. */
    size_t indent;                 /* Where names start. */
    size_t name_columns;           /* Names are padded to this width. */
    size_t place_columns;
};

static bool is_estimate(const struct printer *printer, enum measure measure, enum side side)
{
    const struct analysis *analysis = printer->analysis;
    bool stacks_estimated = analysis->stacks_estimated,
         totals_estimated = analysis->totals_estimated;
    if (side != SIDE_NET) {
        enum format_mode mode =
            analysis->sources[side == SIDE_AFTER ? analysis->old_count : 0].profile->process.mode;
        stacks_estimated = mode != FORMAT_MODE_EXACT;
        totals_estimated = mode == FORMAT_MODE_SAMPLE;
    }
    bool has_own_figures =
        rows_have_own_figures(analysis, printer->table->query) &&
        (measure != MEASURE_BYTES_AT_PEAK || grouping_is_by_process(printer->grouping)) &&
        (int)measure < MEASURE_HEAP_COUNT;
    return measure < MEASURE_MAPPED_BYTES &&
           (has_own_figures ? totals_estimated : stacks_estimated);
}

static bool adds_peaks(const struct printer *printer, const struct row *row)
{
    return analysis_adds_peaks(printer->analysis) &&
           (!grouping_is_by_process(printer->grouping) || row->max_is_bound);
}

static struct quantity marked_value(const struct printer *printer, const struct row *row,
                                    enum measure measure, enum side side)
{
    int64_t value = side == SIDE_BEFORE ? 0 : row->figures.value[measure];
    if (side != SIDE_NET)
        value = saturating_add(value, row->before);
    const char *mark = is_estimate(printer, measure, side) ? MARK_ESTIMATE : "";
    bool is_at_peak = measure == MEASURE_BYTES_AT_PEAK || measure == MEASURE_BLOCKS_AT_PEAK;
    if (measure_is_maximum(measure) ? row->max_is_bound : is_at_peak && adds_peaks(printer, row))
        mark = MARK_UPPER_BOUND;
    return quantity_marked(value ? mark : "", quantity_of(measure, value));
}

/* The total that percentages refer to. Estimates may add up to more than an exact total. */
static int64_t whole_of(const struct printer *printer)
{
    enum measure measure = printer->view->measure;
    /* In a window some sites rise while others fall, so shares would mean nothing. */
    if (measure_is_maximum(measure) || (measure == MEASURE_GROWTH && printer->analysis->window))
        return 0;
    return larger(printer->analysis->totals.value[measure], printer->sum_of_rows);
}

static struct cells cells_of(const struct printer *printer, const struct row *row)
{
    enum measure measure = printer->view->measure;
    enum measure companion = analysis_companion(printer->analysis, printer->table->query->view);
    int64_t value = row->figures.value[measure];
    if (printer->analysis->is_diff)
        return (struct cells){{
            [CELL_BEFORE] = marked_value(printer, row, measure, SIDE_BEFORE),
            [CELL_AFTER] = marked_value(printer, row, measure, SIDE_AFTER),
            [CELL_CHANGE] = quantity_of_change(measure, value),
            [CELL_CHANGE_ERROR] = quantity_of_error(&row->figures, measure),
        }};
    struct cells cells = {{
        [CELL_VALUE] = marked_value(printer, row, measure, SIDE_NET),
        [CELL_ERROR] = quantity_of_error(&row->figures, measure),
        [CELL_SHARE] = quantity_percent(value, whole_of(printer)),
    }};
    if (!printer->table->is_compact)
        cells.of[CELL_COMPANION] = marked_value(printer, row, companion, SIDE_NET);
    return cells;
}

static struct cells headings_of(const struct printer *printer)
{
    enum measure companion = analysis_companion(printer->analysis, printer->table->query->view);
    const char *const of_diff[FIGURE_COLUMNS] = {"before", "after", "change", "error"};
    const char *const of_report[FIGURE_COLUMNS] = {measures[printer->view->measure].heading,
                                                   "error", "share", measures[companion].heading};
    struct cells cells = {0};
    for (size_t i = 0; i < FIGURE_COLUMNS; i++)
        strcpy(cells.of[i].text, printer->analysis->is_diff ? of_diff[i] : of_report[i]);
    return cells;
}

/* The cells of the omitted rows, or of the blocks without a stack. Only the view's figure is shown.
 */
static struct cells cells_of_rest(const struct printer *printer, int64_t value)
{
    enum measure measure = printer->view->measure;
    struct cells cells = {0};
    if (measure_is_maximum(measure))
        return cells;
    if (printer->analysis->is_diff) {
        cells.of[CELL_CHANGE] = quantity_of_change(measure, value);
    } else {
        const char *mark = is_estimate(printer, measure, SIDE_NET) ? MARK_ESTIMATE : "";
        cells.of[CELL_VALUE] = quantity_marked(mark, quantity_of(measure, value));
        /* Rows that exceed the total have their shares of their own sum. */
        if (value > 0)
            cells.of[CELL_SHARE] = quantity_percent(value, whole_of(printer));
    }
    return cells;
}

static void add_thread_name(struct text *text, const struct analysis *analysis, uint32_t id,
                            size_t columns)
{
    const struct analysis_thread *thread = &analysis->threads[id];
    name_add_fitted(text, thread->name && *thread->name ? thread->name : "(unnamed)", columns);
}

void table_add_row_name(struct text *text, const struct analysis *analysis,
                        enum grouping_id grouping, const struct row *row, size_t columns)
{
    if (grouping == GROUPING_THREAD) {
        add_thread_name(text, analysis, row->subject, columns);
        return;
    }
    if (grouping == GROUPING_LABEL) {
        name_add_fitted(text, analysis->labels[row->subject].name ?: "(no label)", columns);
        return;
    }
    if (grouping == GROUPING_PROCESS) {
        name_add_process(text, &analysis->sources[row->subject - 1], columns);
        return;
    }
    if (grouping == GROUPING_PROGRAM) {
        name_add_fitted(text, analysis->processes[row->subject].program, columns);
        return;
    }
    uint32_t id = rows_location(analysis, grouping, row);
    const struct analysis_location *location = &analysis->locations[id];
    const char *module = analysis->modules[location->module].path;
    if (grouping == GROUPING_FILE)
        name_add_path(text, location->file ?: module ?: "(unknown file)", columns);
    else if (grouping == GROUPING_MODULE)
        name_add_path(text, module ?: "(unknown module)", columns);
    else
        name_add_location(text, analysis, id, columns);
}

static void add_thread_place(struct text *text, const struct analysis *analysis, uint32_t id)
{
    const struct analysis_thread *thread = &analysis->threads[id];
    if (analysis->source_count > 1)
        return;
    if (thread->tid)
        text_add_format(text, "tid %u", thread->tid);
    else
        text_add(text, quantity_counted((int64_t)thread->thread_count, "exited thread").text);
}

static void add_process_place(struct text *text, const struct printer *printer, uint32_t id)
{
    const struct analysis *analysis = printer->analysis;
    const struct profile_process *process = &analysis->sources[id - 1].profile->process;
    uint32_t count = printer->grouping == GROUPING_PROGRAM ? analysis->processes[id].program_count
                                                           : analysis->processes[id].alike_count;
    if (!count)
        text_add(text, "only in the old");
    else if (count > 1)
        text_add(text, several_counted(count, "").text);
    else
        text_add_format(text, "pid %u, %s", process->pid, notes_state_name(process->state));
}

static void add_place(struct text *text, const struct printer *printer, const struct row *row)
{
    const struct analysis *analysis = printer->analysis;
    if (printer->grouping == GROUPING_THREAD)
        add_thread_place(text, analysis, row->subject);
    if (grouping_is_by_process(printer->grouping))
        add_process_place(text, printer, row->subject);
    if (printer->grouping > GROUPING_FUNCTION)
        return;
    uint32_t location = rows_location(analysis, printer->grouping, row);
    const char *file = analysis->locations[location].file;
    if (printer->grouping == GROUPING_FUNCTION && file)
        name_add_fitted(text, basename(file), MOST_PLACE_COLUMNS);
    else
        name_add_place(text, analysis, location, MOST_PLACE_COLUMNS);
}

static size_t name_room(const struct printer *printer)
{
    return layout_room(printer->layout, printer->indent + GAP + printer->place_columns);
}

static void widen(size_t *width, const char *string)
{
    size_t columns = escape_columns(string);
    *width = columns > *width ? columns : *width;
}

static void widen_cells(struct printer *printer, struct cells cells)
{
    for (size_t i = 0; i < FIGURE_COLUMNS; i++)
        widen(&printer->widths[i], cells.of[i].text);
}

static void measure_figures(struct printer *printer, const struct table_rest *rest)
{
    const struct text_table *table = printer->table;
    for (size_t i = 0; i < table->row_count; i++)
        widen_cells(printer, cells_of(printer, &table->rows->items[i]));
    if (rest->row_count)
        widen_cells(printer, cells_of_rest(printer, rest->value));
    if (rest->stackless_value)
        widen_cells(printer, cells_of_rest(printer, rest->stackless_value));
    if (rest->difference)
        widen_cells(printer, cells_of_rest(printer, rest->difference));
    struct cells headings = headings_of(printer);
    for (size_t i = 0; i < FIGURE_COLUMNS; i++) {
        if (!printer->widths[i])
            continue;
        /* The tables of a summary line up with each other. */
        if (table->is_compact)
            printer->widths[i] =
                larger((int64_t)printer->widths[i],
                       i == CELL_SHARE ? COMPACT_SHARE_COLUMNS : COMPACT_VALUE_COLUMNS);
        else
            widen(&printer->widths[i], headings.of[i].text);
        printer->indent += GAP + printer->widths[i];
    }
    printer->indent += GAP;
}

static void measure_names(struct printer *printer)
{
    const struct text_table *table = printer->table;
    char buffer[NAME_BYTES];
    for (size_t i = 0; i < table->row_count; i++) {
        struct text text = TEXT_IN(buffer);
        add_place(&text, printer, &table->rows->items[i]);
        widen(&printer->place_columns, buffer);
    }
    for (size_t i = 0; i < table->row_count; i++) {
        struct text text = TEXT_IN(buffer);
        table_add_row_name(&text, printer->analysis, printer->grouping, &table->rows->items[i],
                           name_room(printer));
        if (escape_columns(buffer) <= MOST_PADDED_NAME_COLUMNS)
            widen(&printer->name_columns, buffer);
    }
}

static int padding(const char *string, size_t width)
{
    size_t columns = escape_columns(string);
    return width > columns ? (int)(width - columns) : 0;
}

/* `colour` is that of the cell that matters most. */
static void write_cells(const struct printer *printer, const struct cells *cells,
                        const char *colour)
{
    const struct layout *layout = printer->layout;
    size_t main_cell = printer->analysis->is_diff ? CELL_CHANGE : CELL_VALUE;
    for (size_t i = 0; i < FIGURE_COLUMNS; i++) {
        bool is_coloured = colour && i == main_cell;
        if (printer->widths[i])
            fprintf(layout->stream, "%*s%s%s%s",
                    GAP + padding(cells->of[i].text, printer->widths[i]), "",
                    is_coloured ? colour : "", cells->of[i].text, is_coloured ? layout->plain : "");
    }
    fprintf(layout->stream, "%*s", GAP, "");
}

static void write_faint_line(const struct printer *printer, struct cells cells, const char *label)
{
    fputs(printer->layout->faint, printer->layout->stream);
    write_cells(printer, &cells, NULL);
    fprintf(printer->layout->stream, "%s%s\n", label, printer->layout->plain);
}

static void write_row(const struct printer *printer, const struct row *row)
{
    const struct layout *layout = printer->layout;
    enum measure measure = printer->view->measure;
    char name[NAME_BYTES], place[NAME_BYTES];
    struct text name_text = TEXT_IN(name), place_text = TEXT_IN(place);
    table_add_row_name(&name_text, printer->analysis, printer->grouping, row, name_room(printer));
    add_place(&place_text, printer, row);

    bool is_diff = printer->analysis->is_diff;
    bool is_noise = is_diff && figures_within_error(&row->figures, measure);
    const char *change_colour = row->figures.value[measure] > 0 ? layout->bad : layout->good;
    struct cells cells = cells_of(printer, row);
    write_cells(printer, &cells, is_noise ? layout->faint : is_diff ? change_colour : layout->bold);
    const char *tag = is_noise       ? "(within the sampling error)"
                      : row->is_kept ? "(kept by the system)"
                                     : "";
    bool has_room =
        printer->indent + printer->name_columns + GAP + escape_columns(place) + GAP + strlen(tag) <=
        layout->columns;
    fputs(name, layout->stream);
    if (*place)
        fprintf(layout->stream, "%*s%s%s%s",
                GAP + (has_room || !*tag ? padding(name, printer->name_columns) : 0), "",
                layout->place, place, layout->plain);
    if (*tag)
        fprintf(layout->stream, "%*s%s%s%s", GAP, "", layout->faint, tag, layout->plain);
    fputc('\n', layout->stream);
}

static void write_details(const struct printer *printer, const struct row *row)
{
    const struct text_table *table = printer->table;
    const struct layout *layout = printer->layout;
    if (view_shows_shapes(table->query->view))
        shape_text_write_histogram(layout, table->query->view, table->rows, row, printer->indent);
    if (table->query->with_shares && printer->grouping <= GROUPING_STACK)
        shape_text_write_advice(layout, table->rows, row, printer->indent);
    if (printer->grouping == GROUPING_STACK)
        callers_write_stack(layout, row->subject, printer->indent);
    else if (printer->grouping == GROUPING_SITE && !table->is_compact)
        callers_write_line(layout, row, printer->view->measure, printer->indent);
}

static void write_table(struct printer *printer, const struct table_rest *rest)
{
    const struct text_table *table = printer->table;
    const struct grouping *grouping = &groupings[printer->grouping];
    if (!table->is_compact)
        write_faint_line(printer, headings_of(printer), grouping->name);
    for (size_t i = 0; i < table->row_count && !ferror(printer->layout->stream); i++) {
        const struct row *row = &table->rows->items[i];
        write_row(printer, row);
        write_details(printer, row);
    }
    if (rest->row_count) {
        char label[NAME_BYTES];
        snprintf(label, sizeof label, "%s more %s (-n 0 shows all)",
                 quantity_count((int64_t)rest->row_count).text,
                 rest->row_count == 1 ? grouping->name : grouping->plural);
        write_faint_line(printer, cells_of_rest(printer, rest->value), label);
    }
    if (rest->stackless_value)
        write_faint_line(printer, cells_of_rest(printer, rest->stackless_value),
                         wording_without_stack(table->query->view));
    if (rest->difference)
        write_faint_line(printer, cells_of_rest(printer, rest->difference),
                         wording_difference(printer->analysis, printer->table->query->view));
}

static int64_t difference_of(const struct printer *printer)
{
    const struct rows_query *query = printer->table->query;
    enum measure measure = printer->view->measure;
    if (query->excluded || query->only_positive ||
        !wording_difference(printer->analysis, query->view))
        return 0;
    int64_t difference =
        saturating_add(printer->analysis->totals.value[measure], -printer->sum_of_rows);
    return measure_whole(measure, difference) ? difference : 0;
}

static struct table_rest rest_of(const struct printer *printer)
{
    const struct text_table *table = printer->table;
    const struct rows *rows = table->rows;
    struct table_rest rest = {0};
    if (!printer->analysis->is_filtered &&
        (!rows_have_own_figures(printer->analysis, table->query) ||
         (table->query->view == VIEW_GROWTH && !grouping_is_by_process(printer->grouping))))
        rest.stackless_value = printer->analysis->stackless.value[printer->view->measure];
    if (table->is_compact)
        return rest;
    rest.row_count = rows->omitted_count;
    rest.value = rows->omitted_value;
    return rest;
}

bool table_write(const struct layout *layout, const struct text_table *table)
{
    struct printer printer = {
        .layout = layout,
        .analysis = layout->analysis,
        .table = table,
        .view = &views[table->query->view],
        .grouping = table->query->grouping,
    };
    struct table_rest rest = rest_of(&printer);
    printer.sum_of_rows = saturating_add(table->rows->total_value, rest.stackless_value);
    rest.difference = table->is_compact ? 0 : difference_of(&printer);
    if (!table->row_count && !rest.stackless_value)
        return false;
    measure_figures(&printer, &rest);
    measure_names(&printer);
    write_table(&printer, &rest);
    return true;
}
