/* What an opened site shows beside its stacks: its histograms, what to try, and its callers. */
#include "analyzer/report/common/advice.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/html/page.h"

#include <stdlib.h>

enum { CALLERS_OF_SITE = 12 };

static void write_histogram(const struct page *page, const char *key,
                            const struct histogram *histogram)
{
    if (!histogram->used)
        return;
    struct json_stream *json = page->json;
    struct histogram_summary summary = histogram_summarize(histogram);
    json_stream_open(json, key, '{');
    json_stream_integer(json, "usual", summary.usual);
    json_stream_integer(json, "lowest", summary.lowest);
    json_stream_integer(json, "highest", summary.highest);
    json_stream_bool(json, "isLowestLoose", summary.is_lowest_loose);
    json_stream_bool(json, "isHighestLoose", summary.is_highest_loose);
    json_stream_open(json, "classes", '[');
    for (unsigned index = 0; index < HISTOGRAM_CLASSES; index++) {
        const struct histogram_class *found = histogram_class(histogram, index);
        if (!found)
            continue;
        int64_t fields[] = {index, measure_whole(MEASURE_LIVE_BLOCKS, found->blocks), found->bytes};
        json_stream_integers(json, NULL, fields, sizeof fields / sizeof *fields);
    }
    json_stream_close(json, ']');
    json_stream_close(json, '}');
}

void page_write_shape(struct page *page, const struct page_site_stacks *lists, size_t site)
{
    const struct analysis *analysis = page->analysis;
    struct shape shape;
    shape_clear(&shape);
    struct figures figures = {0}, part;
    uint32_t heaviest = lists->first[site];
    for (uint32_t stack = heaviest; stack; stack = lists->next[stack]) {
        shape_add_stack(&shape, analysis, stack);
        analysis_stack_figures(analysis, stack, SIDE_NET, &part);
        figures_add(&figures, &part, 1);
        heaviest = page->weights[stack] > page->weights[heaviest] ? stack : heaviest;
    }
    uint32_t callee = advice_callee(analysis, heaviest);
    if (callee)
        json_stream_integer(page->json, "calls", page_location_row(page, callee));
    if (analysis->has_shapes) {
        json_stream_integer(
            page->json, "blocksAtPeak",
            measure_whole(MEASURE_BLOCKS_AT_PEAK, figures.value[MEASURE_BLOCKS_AT_PEAK]));
        json_stream_integer(page->json, "movedBytes", figures.value[MEASURE_REALLOC_MOVED_BYTES]);
    }
    write_histogram(page, "sizes", &shape.sizes);
    write_histogram(page, "lifetimes", &shape.lifetimes);
    char advice[NAME_BYTES];
    struct text text = TEXT_IN(advice);
    if (advice_add(&text, analysis, heaviest, &figures, &shape))
        json_stream_string(page->json, "toTry", advice);
}

/* The first line outward of the site that is in another function and not plumbing, or 0. */
static uint32_t caller_of(const struct analysis *analysis, uint32_t stack)
{
    const struct analysis_stack *found = &analysis->stacks[stack];
    struct stack_walk walk = stack_walk_from(analysis, found->node);
    uint32_t definition = analysis->locations[found->site].definition;
    uint32_t id = found->location ? stack_walk_next(&walk) : 0;
    while (id &&
           (analysis->locations[id].plumbing || analysis->locations[id].definition == definition))
        id = stack_walk_next(&walk);
    return analysis->locations[id].site;
}

struct caller {
    uint32_t location;
    float weight;
};

struct caller_table {
    struct page *page;
    ARRAY(struct caller) candidates; /* Of the current site. */
    uint32_t *numbers;               /* By location: the index of its candidate plus one. */
    uint32_t row_count;
};

static int compare_callers(const void *left_pointer, const void *right_pointer)
{
    const struct caller *left = left_pointer, *right = right_pointer;
    if (left->weight != right->weight)
        return left->weight > right->weight ? -1 : 1;
    return left->location < right->location ? -1 : 1;
}

/* Leaves each stack's caller, as a location, in caller_of_stack. */
static bool weigh_callers(struct caller_table *table, const struct page_site_stacks *lists,
                          size_t site)
{
    struct page *page = table->page;
    table->candidates.count = 0;
    for (uint32_t stack = lists->first[site]; stack; stack = lists->next[stack]) {
        uint32_t location = page->caller_of_stack[stack] = caller_of(page->analysis, stack);
        if (!location)
            continue;
        if (!table->numbers[location]) {
            if (!ARRAY_APPEND(&table->candidates, (struct caller){location, 0}))
                return false;
            table->numbers[location] = table->candidates.count;
        }
        table->candidates.items[table->numbers[location] - 1].weight += page->weights[stack];
    }
    return true;
}

static void write_rows(struct caller_table *table, const struct page_site_stacks *lists,
                       size_t site)
{
    struct page *page = table->page;
    struct caller *callers = table->candidates.items;
    size_t count = table->candidates.count;
    if (count)
        qsort(callers, count, sizeof *callers, compare_callers);
    for (size_t i = 0; i < count; i++) {
        table->numbers[callers[i].location] = i < CALLERS_OF_SITE ? ++table->row_count : 0;
        if (i < CALLERS_OF_SITE)
            json_stream_integers(
                page->json, NULL,
                (int64_t[]){(int64_t)site, page_location_row(page, callers[i].location)}, 2);
    }
    for (uint32_t stack = lists->first[site]; stack; stack = lists->next[stack]) {
        uint32_t number = table->numbers[page->caller_of_stack[stack]];
        page->caller_of_stack[stack] = number ? number - 1 : PAGE_NO_ROW;
    }
    for (size_t i = 0; i < count; i++)
        table->numbers[callers[i].location] = 0;
}

void page_write_callers(struct page *page, const struct page_site_stacks *lists, size_t site_count)
{
    const struct analysis *analysis = page->analysis;
    struct caller_table table = {
        page, .numbers = page_allocate(page, analysis->location_count, sizeof(uint32_t))};
    page->caller_of_stack = page_allocate(page, analysis->stack_count, sizeof(uint32_t));
    for (uint32_t stack = 0; !page->out_of_memory && stack < analysis->stack_count; stack++)
        page->caller_of_stack[stack] = PAGE_NO_ROW;
    json_stream_open(page->json, "callers", '{');
    json_stream_open(page->json, "rows", '[');
    for (size_t site = 0; !page->out_of_memory && site < site_count; site++) {
        if (weigh_callers(&table, lists, site))
            write_rows(&table, lists, site);
        else
            page->out_of_memory = true;
    }
    json_stream_close(page->json, ']');
    if (!page->out_of_memory)
        page_write_stack_columns(page, page->caller_of_stack, table.row_count);
    json_stream_close(page->json, '}');
    free(table.candidates.items);
    free(table.numbers);
}
