/* The page's figures: one column for each view of each table. */
#include "analyzer/report/html/page.h"

#include <math.h>
#include <stdlib.h>

void *page_allocate(struct page *page, size_t count, size_t item_bytes)
{
    void *items = calloc(count ? count : 1, item_bytes);
    page->out_of_memory |= !items;
    return items;
}

/* Gives a column that has its name and measure the arrays that it needs. */
static bool column_allocate(struct page *page, struct page_column *column, size_t row_count)
{
    column->values = page_allocate(page, row_count, sizeof(int64_t));
    if (page->analysis->is_diff)
        column->before = page_allocate(page, row_count, sizeof(int64_t));
    if (column->is_estimate)
        column->variances = page_allocate(page, row_count, sizeof(double));
    if (column->measure == MEASURE_MAX_BYTES)
        column->maxima = page_allocate(page, row_count, sizeof(int64_t));
    return !page->out_of_memory;
}

static void column_free(struct page_column *column)
{
    free(column->values);
    free(column->before);
    free(column->variances);
    free(column->maxima);
}

static void column_set(struct page_column *column, size_t index, const struct page_row *row)
{
    column->values[index] = row->figures->value[column->measure];
    if (column->before)
        column->before[index] = row->before->value[column->measure];
    if (column->variances)
        column->variances[index] = row->figures->variance[column->measure];
    if (column->maxima && column->values[index])
        column->maxima[index] = row->max_is_bound ? 2 : 1;
}

static void column_add(struct page_column *sums, size_t row, const struct page_column *parts,
                       size_t part)
{
    sums->values[row] = saturating_add(sums->values[row], parts->values[part]);
    if (sums->before)
        sums->before[row] = saturating_add(sums->before[row], parts->before[part]);
    if (sums->variances)
        sums->variances[row] += parts->variances[part];
    if (sums->maxima)
        sums->maxima[row] += parts->maxima[part];
}

/* With an exponent, because a decimal point would depend on the locale. */
void page_write_decimal(const struct page *page, double value, int decimals)
{
    value = fmax(fmin(value, 0x1p62), -0x1p62);
    double scale = pow(10, decimals), scaled = round(value * scale);
    char digits[48];
    if (fmod(scaled, scale) == 0)
        return json_stream_integer(page->json, NULL, llround(value));
    snprintf(digits, sizeof digits, "%.0fe-%d", scaled, decimals);
    json_stream_literal(page->json, NULL, digits);
}

/* Estimated blocks keep their fractions, so that the page can add them up before it rounds. */
static void write_numbers(const struct page *page, const char *key, const int64_t *numbers,
                          size_t count, enum unit unit)
{
    int64_t one = unit == UNIT_BLOCKS ? FORMAT_ONE_BLOCK : 1;
    json_stream_open(page->json, key, '[');
    for (size_t i = 0; i < count; i++) {
        if (numbers[i] % one == 0)
            json_stream_integer(page->json, NULL, numbers[i] / one);
        else
            page_write_decimal(page, (double)numbers[i] / (double)one, 3);
    }
    json_stream_close(page->json, ']');
}

static void column_write(const struct page *page, const struct page_column *column,
                         size_t row_count)
{
    struct json_stream *json = page->json;
    enum unit unit = measures[column->measure].unit;
    json_stream_open(json, column->name, '{');
    json_stream_bool(json, "isEstimate", column->is_estimate);
    write_numbers(page, "values", column->values, row_count, unit);
    if (column->before)
        write_numbers(page, "before", column->before, row_count, unit);
    if (column->maxima)
        json_stream_integers(json, "maxima", column->maxima, row_count);
    if (column->variances) {
        json_stream_open(json, "errors", '[');
        for (size_t row = 0; row < row_count; row++)
            json_stream_integer(json, NULL, llround(standard_error(column->variances[row])));
        json_stream_close(json, ']');
    }
    json_stream_close(json, '}');
}

void page_write_stack_columns(struct page *page, const uint32_t *row_of_stack, size_t row_count)
{
    json_stream_open(page->json, "columns", '{');
    for (size_t view = 0; view < page->view_count; view++) {
        const struct page_column *stacks = &page->columns[view];
        struct page_column sums = {
            .name = stacks->name, .measure = stacks->measure, .is_estimate = stacks->is_estimate};
        if (column_allocate(page, &sums, row_count)) {
            for (uint32_t stack = 0; stack < page->analysis->stack_count; stack++)
                if (row_of_stack[stack] != PAGE_NO_ROW)
                    column_add(&sums, row_of_stack[stack], stacks, stack);
            column_write(page, &sums, row_count);
        }
        column_free(&sums);
    }
    json_stream_close(page->json, '}');
}

void page_write_row_columns(struct page *page, const struct page_row *rows, size_t row_count,
                            const struct page_column_choice *choices, size_t choice_count)
{
    json_stream_open(page->json, "columns", '{');
    for (size_t i = 0; i < choice_count; i++) {
        struct page_column column = {.name = choices[i].name,
                                     .measure = choices[i].measure,
                                     .is_estimate = choices[i].is_estimate};
        if (column_allocate(page, &column, row_count)) {
            for (size_t row = 0; row < row_count; row++)
                column_set(&column, row, &rows[row]);
            column_write(page, &column, row_count);
        }
        column_free(&column);
    }
    json_stream_close(page->json, '}');
}

static void measure_stack(struct page *page, uint32_t stack)
{
    const struct analysis *analysis = page->analysis;
    struct figures figures, before;
    calls_stack_figures(analysis, stack, SIDE_NET, &figures);
    calls_stack_figures(analysis, stack, SIDE_BEFORE, &before);
    struct page_row row = {&figures, &before, !stack || analysis->stacks[stack].max_is_bound};
    for (size_t view = 0; view < page->view_count; view++)
        column_set(&page->columns[view], stack, &row);
}

/* Raises each stack's weight to its share of these figures. */
static void weigh(struct page *page, const int64_t *figures)
{
    uint32_t stack_count = page->analysis->stack_count;
    double whole = 0;
    for (uint32_t stack = 0; stack < stack_count; stack++)
        whole += fabs((double)figures[stack]);
    for (uint32_t stack = 0; whole > 0 && stack < stack_count; stack++)
        page->weights[stack] =
            fmaxf(page->weights[stack], (float)(fabs((double)figures[stack]) / whole));
}

void page_measure_stacks(struct page *page)
{
    const struct analysis *analysis = page->analysis;
    for (enum view_id view = 0; view < VIEW_COUNT; view++) {
        /* A view with a histogram shares the figures of the allocated view. */
        if (view_has_histogram(view) || !analysis_has_view(analysis, view, NULL))
            continue;
        struct page_column *column = &page->columns[page->view_count];
        column->name = views[view].name;
        column->measure = views[view].measure;
        column->is_estimate = analysis->stacks_estimated && view != VIEW_MAPPED;
        column_allocate(page, column, analysis->stack_count);
        page->views[page->view_count++] = view;
    }
    page->weights = page_allocate(page, analysis->stack_count, sizeof(float));
    if (page->out_of_memory)
        return;
    for (uint32_t stack = 0; stack < analysis->stack_count; stack++)
        measure_stack(page, stack);
    for (size_t view = 0; view < page->view_count; view++) {
        weigh(page, page->columns[view].values);
        if (page->columns[view].before)
            weigh(page, page->columns[view].before);
    }
}

void page_free_columns(struct page *page)
{
    for (size_t view = 0; view < page->view_count; view++)
        column_free(&page->columns[view]);
    free(page->weights);
}
