/* The page's table of sites, each with its largest stacks and its source. */
#include "analyzer/analysis/sites/plumbing.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/wording.h"
#include "analyzer/report/html/excerpt.h"
#include "analyzer/report/html/page.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    SITE_LIMIT = 2000,
    STACKS_PER_VIEW = 10,
    /* For all listed stacks together. A site may use this part of what is left, and at least one
     * stack, so the leading sites get the most. */
    FRAME_BUDGET = 150000,
    FRAME_BUDGET_PARTS = 16,
    SOURCE_BUDGET_BYTES = 256 << 20,
};

struct site {
    uint32_t location;
    uint32_t stand_in; /* The function of a row that is no location, else 0. */
    uint32_t stack_count;
    double weight;
    /* Each has a bit for each of the page's views in which the site has such blocks. */
    unsigned kept_views, own_views;
};

/* The stacks of one site that are largest in one view, in order. */
struct leaders {
    uint32_t stacks[STACKS_PER_VIEW];
    uint32_t count;
};

struct site_table {
    struct page *page;
    ARRAY(struct site) sites;
    struct page_site_stacks lists;
    struct leaders *leaders; /* By site, then by view. */
    ARRAY(uint32_t) listed_stacks;
    size_t frames_left;
    size_t source_bytes_left;
};

/* Stack 0 has a site of its own, past those of all locations. */
static uint32_t site_key(const struct analysis *analysis, uint32_t stack)
{
    return stack ? analysis->stacks[stack].site : analysis->location_count;
}

static size_t first_view(const struct page *page)
{
    enum view_id wanted =
        view_has_histogram(page->options->view) ? VIEW_ALLOCATED : page->options->view;
    size_t view = page->view_count - 1;
    while (view > 0 && page->views[view] != wanted)
        view--;
    return view;
}

/* With -n, sites rank by the chosen view alone, as in the other formats. */
static double ranking_weight(const struct page *page, uint32_t stack)
{
    return page->options->row_limit ? (double)page->columns[first_view(page)].values[stack]
                                    : page->weights[stack];
}

static int compare_sites(const void *left_site, const void *right_site)
{
    const struct site *left = left_site, *right = right_site;
    if (fabs(left->weight) != fabs(right->weight))
        return fabs(left->weight) > fabs(right->weight) ? -1 : 1;
    return left->location < right->location ? -1 : 1;
}

/* Sorts the sites that have any figure. The sites past the limit are summed in one last row. */
static bool rank_sites(struct site_table *table)
{
    const struct page *page = table->page;
    uint32_t stackless_key = site_key(page->analysis, 0);
    struct site *sites = ARRAY_EXTEND(&table->sites, (size_t)stackless_key + 1);
    if (!sites)
        return false;
    for (uint32_t stack = 0; stack < page->analysis->stack_count; stack++) {
        uint32_t key = site_key(page->analysis, stack);
        sites[key].location = key;
        sites[key].stack_count += page->weights[stack] > 0;
        sites[key].weight += ranking_weight(page, stack);
    }
    sites[stackless_key].stand_in = FUNCTION_NO_STACK;
    size_t count = 0;
    for (uint32_t key = 0; key <= stackless_key; key++)
        if (sites[key].stack_count)
            sites[count++] = sites[key];
    qsort(sites, count, sizeof(*sites), compare_sites);

    size_t limit = page->options->row_limit ? page->options->row_limit : SITE_LIMIT;
    table->sites.count = MIN(count, limit);
    return count <= limit || ARRAY_APPEND(&table->sites, (struct site){.stand_in = FUNCTION_OTHER});
}

static void offer_leader(struct leaders *leaders, const int64_t *values, uint32_t stack)
{
    uint32_t rank = leaders->count;
    for (; rank > 0 && imaxabs(values[stack]) > imaxabs(values[leaders->stacks[rank - 1]]); rank--)
        if (rank < STACKS_PER_VIEW)
            leaders->stacks[rank] = leaders->stacks[rank - 1];
    if (rank < STACKS_PER_VIEW)
        leaders->stacks[rank] = stack;
    leaders->count = MIN(leaders->count + 1, STACKS_PER_VIEW);
}

static void note_keeper(const struct page *page, struct site *site, uint32_t stack)
{
    unsigned stack_views = 0;
    for (size_t view = 0; view < page->view_count; view++)
        if (page->columns[view].values[stack] && page->views[view] != VIEW_MAPPED)
            stack_views |= 1U << view;
    if (!(stack_views & ~site->own_views))
        return;
    if (plumbing_keeps(page->analysis, page->analysis->stacks[stack].node))
        site->kept_views |= stack_views;
    else
        site->own_views |= stack_views;
}

static void assign_stack(struct site_table *table, uint32_t stack)
{
    struct page *page = table->page;
    page->row_of_stack[stack] = page->site_of_stack[stack] = PAGE_NO_ROW;
    if (page->weights[stack] == 0)
        return;
    uint32_t number = map_get(&page->site_rows, site_key(page->analysis, stack), 0);
    uint32_t site = (number ? number : table->sites.count) - 1;
    page->site_of_stack[stack] = site;
    if (table->sites.items[site].stand_in)
        return;
    table->lists.next[stack] = table->lists.first[site];
    table->lists.first[site] = stack;
    note_keeper(page, &table->sites.items[site], stack);
    for (size_t view = 0; view < page->view_count; view++) {
        const struct page_column *column = &page->columns[view];
        if (column->values[stack] || (column->before && column->before[stack]))
            offer_leader(&table->leaders[site * page->view_count + view], column->values, stack);
    }
}

static bool assign_stacks(struct site_table *table)
{
    struct page *page = table->page;
    uint32_t stack_count = page->analysis->stack_count;
    for (size_t row = 0; row < table->sites.count; row++)
        if (table->sites.items[row].stand_in != FUNCTION_OTHER &&
            !map_put(&page->site_rows, table->sites.items[row].location, 0, row + 1))
            return false;
    page->site_of_stack = page_allocate(page, stack_count, sizeof(uint32_t));
    page->row_of_stack = page_allocate(page, stack_count, sizeof(uint32_t));
    table->lists.first = page_allocate(page, table->sites.count, sizeof(uint32_t));
    table->lists.next = page_allocate(page, stack_count, sizeof(uint32_t));
    table->leaders =
        page_allocate(page, table->sites.count * page->view_count, sizeof(struct leaders));
    for (uint32_t stack = 0; !page->out_of_memory && stack < stack_count; stack++)
        assign_stack(table, stack);
    return !page->out_of_memory;
}

static size_t depth_of(const struct analysis *analysis, uint32_t stack)
{
    size_t depth = 0;
    struct stack_walk walk = stack_walk_from(analysis, analysis->stacks[stack].node);
    while (stack_walk_next(&walk))
        depth++;
    return depth;
}

/* Lists the largest stack of each view, then the second largest, and so on. */
static void write_stack_rows(struct site_table *table, size_t site)
{
    struct page *page = table->page;
    size_t allowed_frames = table->frames_left / FRAME_BUDGET_PARTS, used_frames = 0;
    size_t turn_count = STACKS_PER_VIEW * page->view_count;
    for (size_t turn = 0; turn < turn_count && used_frames <= allowed_frames; turn++) {
        size_t rank = turn / page->view_count, view = (first_view(page) + turn) % page->view_count;
        const struct leaders *leaders = &table->leaders[site * page->view_count + view];
        uint32_t stack = leaders->stacks[rank];
        if (rank >= leaders->count || page->row_of_stack[stack] != PAGE_NO_ROW)
            continue;
        page->row_of_stack[stack] = table->listed_stacks.count;
        page->out_of_memory |= !ARRAY_APPEND(&table->listed_stacks, stack);
        json_stream_integer(page->json, NULL, page->row_of_stack[stack]);
        used_frames += depth_of(page->analysis, stack);
    }
    table->frames_left -= MIN(used_frames, table->frames_left);
}

static void write_source(struct site_table *table, const struct analysis_location *location)
{
    const struct page *page = table->page;
    if (location->is_outdated) {
        json_stream_bool(page->json, "isOutdated", true);
        return;
    }
    struct excerpt excerpt;
    if (page->options->no_source ||
        !excerpt_read(&excerpt, location->source_path, location->line, &table->source_bytes_left))
        return;
    bool is_newer = false;
    for (uint32_t i = page->analysis->old_count; i < page->analysis->source_count; i++)
        is_newer |=
            excerpt.modified_unix_ns > page->analysis->sources[i].profile->process.start_unix_ns;
    json_stream_open(page->json, "source", '{');
    json_stream_integer(page->json, "firstLine", excerpt.first_line);
    json_stream_bool(page->json, "isNewer", is_newer);
    json_stream_open(page->json, "lines", '[');
    for (uint32_t i = 0; i < excerpt.line_count; i++)
        page_write_text(page, NULL, excerpt.lines[i]);
    json_stream_close(page->json, ']');
    json_stream_close(page->json, '}');
}

static void write_marks(const struct page *page, const struct site *site)
{
    unsigned kept_views = site->kept_views & ~site->own_views;
    if (kept_views) {
        json_stream_open(page->json, "keptIn", '[');
        for (size_t view = 0; view < page->view_count; view++)
            if (kept_views & 1U << view)
                json_stream_string(page->json, NULL, page->columns[view].name);
        json_stream_close(page->json, ']');
    }
    char advice[NAME_BYTES];
    struct text text = TEXT_IN(advice);
    if (wording_add_wrapper_advice(&text, &page->analysis->locations[site->location]))
        json_stream_string(page->json, "advice", advice);
}

static void write_site(struct site_table *table, size_t row)
{
    struct page *page = table->page;
    const struct site *site = &table->sites.items[row];
    uint32_t location = site->stand_in ? page_stand_in_row(page, site->stand_in)
                                       : page_location_row(page, site->location);
    json_stream_open(page->json, NULL, '{');
    json_stream_integer(page->json, "location", location);
    json_stream_integer(page->json, "stackCount", site->stand_in ? 0 : site->stack_count);
    json_stream_open(page->json, "stacks", '[');
    write_stack_rows(table, row);
    json_stream_close(page->json, ']');
    if (!site->stand_in) {
        write_marks(page, site);
        page_write_shape(page, &table->lists, row);
        write_source(table, &page->analysis->locations[site->location]);
    }
    json_stream_close(page->json, '}');
}

static void write_frames(struct page *page, uint32_t stack)
{
    struct stack_walk walk = stack_walk_from(page->analysis, page->analysis->stacks[stack].node);
    json_stream_open(page->json, NULL, '[');
    for (uint32_t location; (location = stack_walk_next(&walk));)
        json_stream_integer(page->json, NULL, page_location_row(page, location));
    if (function_of_root(walk.node) != FUNCTION_ALL)
        json_stream_integer(page->json, NULL, page_stand_in_row(page, function_of_root(walk.node)));
    json_stream_close(page->json, ']');
}

static void write_tables(struct site_table *table)
{
    struct page *page = table->page;
    struct json_stream *json = page->json;
    json_stream_open(json, "sites", '{');
    json_stream_open(json, "rows", '[');
    for (size_t row = 0; row < table->sites.count; row++)
        write_site(table, row);
    json_stream_close(json, ']');
    page_write_stack_columns(page, page->site_of_stack, table->sites.count);
    json_stream_close(json, '}');

    json_stream_open(json, "stacks", '{');
    json_stream_open(json, "rows", '[');
    for (size_t row = 0; row < table->listed_stacks.count; row++)
        write_frames(page, table->listed_stacks.items[row]);
    json_stream_close(json, ']');
    page_write_stack_columns(page, page->row_of_stack, table->listed_stacks.count);
    json_stream_close(json, '}');
    page_write_callers(page, &table->lists, table->sites.count);
}

void page_write_sites(struct page *page)
{
    struct site_table table = {
        .page = page, .frames_left = FRAME_BUDGET, .source_bytes_left = SOURCE_BUDGET_BYTES};
    if (rank_sites(&table) && assign_stacks(&table))
        write_tables(&table);
    else
        page->out_of_memory = true;
    free(table.sites.items);
    free(table.lists.first);
    free(table.lists.next);
    free(table.leaders);
    free(table.listed_stacks.items);
}
