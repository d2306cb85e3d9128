#include "cli/top/top_view.h"

#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/report/common/report.h"
#include "cli/top/top_chart.h"

#include <curses.h>
#include <sys/param.h>

enum {
    LINE_BYTES = 4096,
    MAX_CHART_COLUMNS = 512,
    AXIS_COLUMNS = 12,
    LEAST_COLUMNS_FOR_TREND = 66,
    LEAST_NAME_COLUMNS = 8,
    MOST_PLACE_COLUMNS = 40,
};

enum colour { COLOUR_BAR = 1, COLOUR_CHART, COLOUR_RISING, COLOUR_FALLING, COLOUR_WARNING };

/* The screen is filled from the top down. */
struct canvas {
    struct top_view *view;
    const struct top *top;
    const struct top_frame *frame;
    int line;
};

void top_view_choose_colours(void)
{
    if (!report_style_of(stdout).colour || start_color() != OK || use_default_colors() != OK)
        return;
    init_pair(COLOUR_BAR, COLOR_CYAN, -1);
    init_pair(COLOUR_CHART, COLOR_CYAN, -1);
    init_pair(COLOUR_RISING, COLOR_RED, -1);
    init_pair(COLOUR_FALLING, COLOR_GREEN, -1);
    init_pair(COLOUR_WARNING, COLOR_YELLOW, -1);
}

/* Draws valid UTF-8, cut at the screen's edge. Returns the column after it. */
static int put(const struct canvas *canvas, int column, attr_t style, const char *string)
{
    attrset(style);
    while (*string && column < COLS) {
        char character[5] = {*string++};
        for (size_t i = 1; i < sizeof character - 1 && (*string & 0xc0) == 0x80; i++)
            character[i] = *string++;
        bool is_drawable = canvas->view->has_unicode || !character[1];
        int width = is_drawable ? (int)escape_columns(character) : 1;
        if (column + width <= COLS)
            mvaddstr(canvas->line, column, is_drawable ? character : "?");
        column += width;
    }
    return column;
}

static void put_right(const struct canvas *canvas, int end_column, attr_t style, const char *string)
{
    put(canvas, MAX(end_column - (int)escape_columns(string), 0), style, string);
}

static void fill_line(const struct canvas *canvas, attr_t style)
{
    attrset(A_NORMAL);
    mvhline(canvas->line, 0, ' ' | style, COLS);
}

static void draw_sentence(struct canvas *canvas, attr_t style,
                          void (*add)(struct text *, const struct top_frame *))
{
    char buffer[LINE_BYTES];
    struct text text = TEXT_IN(buffer);
    add(&text, canvas->frame);
    put(canvas, 1, style, text.data);
    canvas->line++;
}

static void draw_title(struct canvas *canvas)
{
    const struct profile_process *process = &canvas->frame->profile->process;
    attr_t style =
        A_REVERSE | COLOR_PAIR(canvas->frame->is_recording ? COLOUR_BAR : COLOUR_WARNING);
    char state_buffer[LINE_BYTES], command_buffer[LINE_BYTES];
    struct text state = TEXT_IN(state_buffer), command = TEXT_IN(command_buffer);
    top_add_state(&state, canvas->frame);
    name_add_command(&command, process->arguments, process->argument_count,
                     (size_t)MAX(COLS - (int)state.length - 4, 2 * LEAST_NAME_COLUMNS));
    fill_line(canvas, style);
    int column = put(canvas, 1, style | A_BOLD, command.data);
    put(canvas, MAX(column + 2, COLS - 1 - (int)state.length), style, state.data);
    canvas->line++;
}

static void draw_warning(struct canvas *canvas)
{
    struct notes notes;
    notes_collect(canvas->frame->analysis, 1U << VIEW_LIVE, &notes);
    const char *warning = canvas->view->problem.message;
    if (!*warning && notes.count > 0)
        warning = notes.items[0].text;
    char buffer[LINE_BYTES];
    struct text text = TEXT_IN(buffer);
    escape_add_terminal(&text, warning);
    bool is_remark =
        notes.count > 0 && warning == notes.items[0].text && notes.items[0].level == NOTE_REMARK;
    put(canvas, 1, is_remark ? A_DIM : COLOR_PAIR(COLOUR_WARNING), text.data);
    canvas->line += text.length > 0;
}

/* The live bytes from the start of the process until now. */
static void draw_history(struct canvas *canvas)
{
    int64_t values[MAX_CHART_COLUMNS];
    struct chart chart = {
        .values = values,
        .count = (size_t)MIN(MAX(COLS - AXIS_COLUMNS - 2, 0), MAX_CHART_COLUMNS),
        .height = MIN(LINES / 8, 6),
        .has_unicode = canvas->view->has_unicode,
    };
    chart.ceiling = chart_sample_history(canvas->frame->profile, values, chart.count);
    for (int line = chart.height - 1; line >= 0; line--, canvas->line++) {
        char buffer[LINE_BYTES];
        struct text bars = TEXT_IN(buffer);
        chart_add_line(&bars, &chart, line);
        if (line == chart.height - 1 || line == 0)
            put_right(canvas, AXIS_COLUMNS, A_DIM,
                      quantity_bytes(line == chart.height - 1 ? chart.ceiling : 0).text);
        put(canvas, AXIS_COLUMNS + 1, COLOR_PAIR(COLOUR_CHART), bars.data);
    }
}

static bool shows_column(const struct canvas *canvas, enum top_column column)
{
    return column == canvas->top->sort || COLS >= top_columns[column].least_screen_columns;
}

static void draw_heading(struct canvas *canvas, enum top_table_id id, size_t count)
{
    attr_t style = id == canvas->view->focus ? A_REVERSE | COLOR_PAIR(COLOUR_BAR) : A_UNDERLINE;
    char title[64];
    int end = 0;
    fill_line(canvas, style);
    for (enum top_column column = 0; column < TOP_COLUMN_COUNT; column++) {
        bool sorts = column == canvas->top->sort;
        const char *mark = canvas->view->has_unicode ? "▾" : "*";
        snprintf(title, sizeof title, "%s%s", sorts ? mark : "", top_columns[column].title);
        if (shows_column(canvas, column))
            put_right(canvas, end += TOP_CELL_COLUMNS, style | (sorts ? A_BOLD : 0), title);
    }
    if (COLS >= LEAST_COLUMNS_FOR_TREND) {
        put(canvas, end + 2, style, "TREND");
        end += TOP_TREND_POINTS + 2;
    }
    snprintf(title, sizeof title, "%s (%zu)", id == TOP_SITES ? "SITES" : "THREADS", count);
    put(canvas, end + 2, style, title);
    canvas->line++;
}

static attr_t style_of_cell(const struct canvas *canvas, const struct top_row *row,
                            enum top_column column)
{
    if (row->values[column] == 0 || !top_has_value(canvas->frame, column))
        return A_DIM;
    if (column == TOP_CHANGE)
        return COLOR_PAIR(row->values[column] > 0 ? COLOUR_RISING : COLOUR_FALLING);
    return A_NORMAL;
}

/* The name comes first: the place gets what is left. */
static void draw_name(const struct canvas *canvas, int column, enum top_table_id id,
                      const struct top_row *row, attr_t selection)
{
    char name_buffer[NAME_BYTES], place_buffer[NAME_BYTES];
    struct text name = TEXT_IN(name_buffer), place = TEXT_IN(place_buffer);
    int room = MAX(COLS - column - 1, LEAST_NAME_COLUMNS);
    top_add_place(&place, canvas->frame, id, row, MOST_PLACE_COLUMNS);
    int place_columns = (int)escape_columns(place.data) + 2;
    top_add_name(&name, canvas->frame, id, row, (size_t)MAX(room - place_columns, room * 3 / 4));
    column = put(canvas, column, selection | A_BOLD, name.data);
    if (column + place_columns <= COLS)
        put(canvas, column + 2, selection ? selection : A_DIM, place.data);
}

static void draw_row(struct canvas *canvas, enum top_table_id id, const struct top_row *row,
                     bool is_selected)
{
    attr_t selection = is_selected ? A_REVERSE : A_NORMAL;
    int end = 0;
    fill_line(canvas, selection);
    for (enum top_column column = 0; column < TOP_COLUMN_COUNT; column++) {
        if (shows_column(canvas, column))
            put_right(canvas, end += TOP_CELL_COLUMNS,
                      is_selected ? selection : style_of_cell(canvas, row, column),
                      top_cell(canvas->frame, row, column).text);
    }
    if (COLS >= LEAST_COLUMNS_FOR_TREND) {
        char buffer[TOP_TREND_POINTS * 4];
        struct text trend = TEXT_IN(buffer);
        chart_add_sparkline(&trend, row->trend, row->trend_count, canvas->view->has_unicode);
        put_right(canvas, end += TOP_TREND_POINTS + 2, COLOR_PAIR(COLOUR_CHART), trend.data);
    }
    draw_name(canvas, end + 2, id, row, selection);
    canvas->line++;
}

/* `height` includes the heading. */
static void draw_table(struct canvas *canvas, enum top_table_id id, size_t count, int height)
{
    struct top_cursor *cursor = &canvas->view->cursors[id];
    if (height < 2)
        return;
    size_t room = (size_t)height - 1;
    size_t least_first = cursor->position >= room ? cursor->position - room + 1 : 0;
    size_t most_first = MIN(cursor->position, count > room ? count - room : 0);
    cursor->first_shown = MIN(MAX(cursor->first_shown, least_first), most_first);
    draw_heading(canvas, id, count);
    const struct top_row *row = top_view_row(canvas->view, canvas->top, id, cursor->first_shown);
    for (size_t i = cursor->first_shown; row && i < cursor->first_shown + room; i++) {
        draw_row(canvas, id, row, id == canvas->view->focus && i == cursor->position);
        row = top_view_next_row(canvas->view, canvas->frame, id, row);
    }
}

/* The table with the focus gets three quarters of the lines, if it needs them. */
static void draw_tables(struct canvas *canvas, const size_t counts[TOP_TABLE_COUNT])
{
    int last_line = LINES - 1, room = MAX(last_line - canvas->line, 0);
    int most = canvas->view->focus == TOP_THREADS ? room - room / 4 : room / 4;
    most = MAX(most, room - (int)MIN(counts[TOP_SITES] + 2, (size_t)room));
    int thread_lines = (int)MIN(counts[TOP_THREADS] + 1, (size_t)most);
    draw_table(canvas, TOP_SITES, counts[TOP_SITES], room - thread_lines);
    canvas->line = MIN(canvas->line + 1, last_line - thread_lines);
    draw_table(canvas, TOP_THREADS, counts[TOP_THREADS], thread_lines);
}

static void draw_stack_line(struct canvas *canvas, uint32_t location, bool is_site)
{
    const struct analysis *analysis = canvas->frame->analysis;
    char name_buffer[NAME_BYTES], place_buffer[NAME_BYTES];
    struct text name = TEXT_IN(name_buffer), place = TEXT_IN(place_buffer);
    name_add_place(&place, analysis, location, MOST_PLACE_COLUMNS);
    text_add(&place, analysis->locations[location].inlined ? " (inlined)" : "");
    int room = MAX(COLS - (int)escape_columns(place.data) - 6, LEAST_NAME_COLUMNS);
    name_add_location(&name, analysis, location, (size_t)room);
    attr_t style = analysis->locations[location].plumbing ? A_DIM : A_NORMAL;
    put(canvas, 1, A_BOLD, is_site ? ">" : "");
    int column = put(canvas, 3, is_site ? A_BOLD : style, name.data);
    put(canvas, column + 2, A_DIM, place.data);
    canvas->line++;
}

static void draw_stack(struct canvas *canvas, size_t count)
{
    struct top_view *view = canvas->view;
    const struct analysis *analysis = canvas->frame->analysis;
    const struct top_row *row =
        top_view_row(view, canvas->top, view->focus, view->cursors[view->focus].position);
    draw_heading(canvas, view->focus, count);
    if (!row)
        return;
    draw_row(canvas, view->focus, row, false);
    canvas->line++;
    put(canvas, 1, A_NORMAL,
        row->heaviest_stack ? "Its largest stack, innermost call first:" : "It has no stack yet.");
    canvas->line++;

    const struct analysis_stack *stack = &analysis->stacks[row->heaviest_stack];
    size_t depth = 0, room = (size_t)MAX(LINES - 1 - canvas->line, 0);
    for (struct stack_walk walk = stack_walk_from(analysis, stack->node); stack_walk_next(&walk);)
        depth++;
    view->first_stack_line = MIN(view->first_stack_line, depth > room ? depth - room : 0);
    struct stack_walk walk = stack_walk_from(analysis, stack->node);
    uint32_t location, site = stack->location;
    for (size_t i = 0; i < view->first_stack_line + room && (location = stack_walk_next(&walk));
         i++) {
        if (i >= view->first_stack_line)
            draw_stack_line(canvas, location, location == site);
        site = location == site ? 0 : site;
    }
}

static void draw_keys(const struct canvas *canvas, int column, const char *const *keys)
{
    for (; *keys; keys += 2) {
        column = put(canvas, column, A_BOLD | COLOR_PAIR(COLOUR_BAR), keys[0]);
        column = put(canvas, column + 1, A_NORMAL, keys[1]) + 2;
    }
}

static void draw_footer(struct canvas *canvas)
{
    static const char *const table_keys[] = {"q",    "quit",  "Enter",  "stack", "s",
                                             "sort", "/",     "filter", "Tab",   "switch table",
                                             "p",    "pause", NULL};
    static const char *const stack_keys[] = {"q", "quit", "Esc", "back", "p", "pause", NULL};
    static const char *const filter_keys[] = {"Enter", "done", "Esc", "clear", NULL};
    const struct top_view *view = canvas->view;
    int column = 1;
    canvas->line = LINES - 1;
    fill_line(canvas, A_NORMAL);
    if (view->is_paused)
        column = put(canvas, column, A_REVERSE | COLOR_PAIR(COLOUR_WARNING), " PAUSED ") + 2;
    if (view->is_typing || view->filter[0]) {
        char buffer[LINE_BYTES];
        struct text filter = TEXT_IN(buffer);
        text_add(&filter, "Filter: ");
        escape_add_terminal(&filter, view->filter);
        text_add(&filter, view->is_typing ? "_" : "");
        column = put(canvas, column, COLOR_PAIR(COLOUR_WARNING), filter.data) + 2;
    }
    draw_keys(canvas, column,
              view->is_typing     ? filter_keys
              : view->shows_stack ? stack_keys
                                  : table_keys);
}

void top_view_draw(struct top_view *view, const struct top *top)
{
    struct canvas canvas = {.view = view, .top = top, .frame = &top->frame};
    size_t counts[TOP_TABLE_COUNT];
    for (enum top_table_id id = 0; id < TOP_TABLE_COUNT; id++)
        counts[id] = top_view_place_cursor(view, &top->frame, id);
    erase();
    draw_title(&canvas);
    draw_sentence(&canvas, A_BOLD, top_add_totals);
    draw_sentence(&canvas, A_NORMAL, top_add_rates);
    draw_warning(&canvas);
    draw_history(&canvas);
    if (view->shows_stack)
        draw_stack(&canvas, counts[view->focus]);
    else
        draw_tables(&canvas, counts);
    draw_footer(&canvas);
    refresh();
}
