/* The report page: the files of web/, with the data that web/data.js describes between them. */
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/report/common/wording.h"
#include "analyzer/report/html/flame.h"
#include "analyzer/report/html/page.h"
#include "analyzer/report/html/page_shell.h"
#include "analyzer/report/json/holders_json.h"

#include <stdlib.h>
#include <string.h>

enum {
    FLAME_CALL_LIMIT = 25000, /* For each of the four trees. */
    COMMAND_COLUMNS = 1000,
};

static void write_process(const struct page *page, const struct analysis_source *source)
{
    const struct profile_process *process = &source->profile->process;
    const char *role = !page->analysis->is_diff ? "" : source->sign < 0 ? "old" : "new";
    const char *state =
        process->flags & FORMAT_DETACHED ? "detached" : notes_state_name(process->state);
    struct json_stream *json = page->json;
    json_stream_open(json, NULL, '{');
    json_stream_string(json, "role", role);
    json_stream_integer(json, "pid", process->pid);
    json_stream_string(json, "mode", notes_mode_name(process->mode));
    json_stream_string(json, "state", state);
    json_stream_integer(json, "startUnixNs", (int64_t)process->start_unix_ns);
    json_stream_integer(json, "durationNs", (int64_t)process->duration_ns);
    if (process->flags & FORMAT_HAS_EXIT_CODE)
        json_stream_integer(json, "exitCode", process->exit_code);
    if (process->exit_signal && sigabbrev_np(process->exit_signal)) {
        char name[16];
        snprintf(name, sizeof name, "SIG%s", sigabbrev_np(process->exit_signal));
        json_stream_string(json, "signal", name);
    }
    char buffer[4 * COMMAND_COLUMNS];
    struct text text = TEXT_IN(buffer);
    name_add_command(&text, source->arguments, process->argument_count, COMMAND_COLUMNS);
    page_write_text(page, "command", buffer);
    text_cut(&text, 0);
    notes_add_ending(&text, process);
    page_write_text(page, "ending", buffer);
    page_write_text(page, "program", process->program);
    json_stream_close(json, '}');
}

static void write_processes(struct page *page)
{
    struct json_stream *json = page->json;
    json_stream_string(json, "version", HEAPTALLY_VERSION);
    json_stream_bool(json, "isDiff", page->analysis->is_diff);
    json_stream_bool(json, "isFiltered", page->analysis->is_filtered);
    json_stream_integer(json, "ownBytes", page->analysis->own_bytes);
    json_stream_open(json, "processes", '[');
    for (uint32_t i = 0; i < page->analysis->source_count; i++)
        write_process(page, &page->analysis->sources[i]);
    json_stream_close(json, ']');
}

static void write_notes(struct page *page, const char *key, unsigned view_mask,
                        enum note_level level)
{
    struct notes notes;
    notes_collect(page->analysis, view_mask, &notes);
    json_stream_open(page->json, key, '[');
    char sentence[NOTE_BYTES];
    struct text text = TEXT_IN(sentence);
    bool is_growth = view_mask == 1U << VIEW_GROWTH;
    if ((is_growth || view_mask == 1U << page->options->view) &&
        wording_add_rises(&text, page->analysis,
                          is_growth ? RISES_NOT_SUSTAINED : RISES_OF_LAST_MINUTE))
        page_write_text(page, NULL, sentence);
    for (size_t i = 0; i < notes.count; i++)
        if (notes.items[i].level == level)
            page_write_text(page, NULL, notes.items[i].text);
    json_stream_close(page->json, ']');
}

static void write_views(struct page *page)
{
    static const char *const unit_names[] = {
        [UNIT_BYTES] = "bytes", [UNIT_BLOCKS] = "blocks", [UNIT_BYTES_PER_SECOND] = "rate"};
    struct json_stream *json = page->json;
    json_stream_string(json, "firstView", views[page->options->view].name);
    json_stream_string(json, "firstTable", groupings[page->options->grouping].plural);
    json_stream_open(json, "views", '[');
    for (enum view_id id = 0; id < VIEW_COUNT; id++) {
        const struct view *view = &views[id];
        if (!analysis_has_view(page->analysis, id, NULL))
            continue;
        char title[NOTE_BYTES];
        struct text text = TEXT_IN(title);
        wording_add_title(&text, page->analysis, id);
        json_stream_open(json, NULL, '{');
        json_stream_string(json, "name", view->name);
        json_stream_bool(json, "hasHistogram", view_has_histogram(id));
        json_stream_string(json, "unit", unit_names[measures[view->measure].unit]);
        json_stream_string(json, "meaning", title);
        json_stream_string(json, "whyEmpty", wording_why_empty(page->analysis, id));
        json_stream_string(json, "withoutStack", wording_without_stack(id));
        json_stream_integer(
            json, "total",
            measure_whole(view->measure, page->analysis->totals.value[view->measure]));
        json_stream_string(json, "whyRowsDiffer", wording_difference(page->analysis, id));
        write_notes(page, "remarks", 1U << id, NOTE_REMARK);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static void write_warnings(struct page *page)
{
    write_notes(page, "warnings", NOTES_ALL_VIEWS, NOTE_WARNING);
}

static void write_totals(struct page *page)
{
    const struct analysis *analysis = page->analysis;
    bool is_estimate = analysis->totals_estimated;
    const struct page_column_choice choices[] = {
        {"peak", MEASURE_MAX_BYTES, is_estimate},
        {"peakBlocks", MEASURE_BLOCKS_AT_PEAK, analysis->stacks_estimated},
        {"live", MEASURE_LIVE_BYTES, is_estimate},
        {"liveBlocks", MEASURE_LIVE_BLOCKS, is_estimate},
        {"allocated", MEASURE_ALLOCATED_BYTES, is_estimate},
        {"allocations", MEASURE_ALLOCATED_BLOCKS, is_estimate},
        {"lost", MEASURE_LOST_BYTES, analysis->stacks_estimated},
    };
    struct page_row row = {&analysis->totals, &analysis->totals_before,
                           analysis_is_merge(analysis)};
    json_stream_open(page->json, "totals", '{');
    page_write_row_columns(page, &row, 1, choices, sizeof(choices) / sizeof(*choices));
    json_stream_close(page->json, '}');
}

static void write_flame(struct page *page, const char *key, const struct call_tree *flame)
{
    struct json_stream *json = page->json;
    json_stream_open(json, key, '{');
    json_stream_open(json, "parents", '[');
    for (size_t call = 0; call < flame->calls.count; call++)
        json_stream_integer(json, NULL, flame->calls.items[call].parent);
    json_stream_close(json, ']');
    json_stream_open(json, "functions", '[');
    for (size_t call = 0; call < flame->calls.count; call++)
        json_stream_integer(json, NULL, page_function_row(page, flame->calls.items[call].function));
    json_stream_close(json, ']');
    page_write_stack_columns(page, flame->of_stack, flame->calls.count);
    json_stream_close(json, '}');
}

static void write_order(struct page *page, const char *key, const struct call_tree *tree,
                        flame_builder *build)
{
    struct flame_input input = {
        .tree = tree,
        .weights = page->weights,
        .stack_count = page->analysis->stack_count,
        .function_count = page->functions.all.count,
        .call_limit = FLAME_CALL_LIMIT,
    };
    struct call_tree flame;
    if (build(&flame, &input))
        write_flame(page, key, &flame);
    else
        page->out_of_memory = true;
    page->call_of_stack[page->tree_count++] = flame.of_stack;
    flame.of_stack = NULL;
    call_tree_free(&flame);
}

static void write_both_orders(struct page *page, const char *key, enum call_plumbing plumbing)
{
    struct call_tree tree;
    if (call_tree_build(&tree, page->analysis, &page->functions, plumbing)) {
        json_stream_open(page->json, key, '{');
        write_order(page, "callers", &tree, flame_callers_first);
        write_order(page, "callees", &tree, flame_callees_first);
        json_stream_close(page->json, '}');
    } else {
        page->out_of_memory = true;
    }
    call_tree_free(&tree);
}

/* Each of the four trees is pruned separately. If the page derived one from another, its boxes
 * would lack the stacks that pruning had moved into "(other)". */
static void write_trees(struct page *page)
{
    json_stream_open(page->json, "trees", '{');
    write_both_orders(page, "folded", CALLS_WITHOUT_PLUMBING);
    write_both_orders(page, "shown", CALLS_WITH_PLUMBING);
    json_stream_close(page->json, '}');
}

static void write_scan(struct page *page)
{
    enum { MOST_ROWS = 100 };
    struct holder_tree tree;
    if (!holder_tree_has_lost(page->analysis))
        return;
    page->out_of_memory = !holder_tree_build(page->analysis, &tree);
    if (!page->out_of_memory) {
        json_stream_open(page->json, "scan", '{');
        holders_json_write(page->json, page->analysis, &tree, MOST_ROWS, HOLDERS_JSON_WITH_TEXT);
        json_stream_close(page->json, '}');
    }
    free(tree.rows.items);
}

static void write_page(struct page *page)
{
    /* The history refers to the rows of the tables, and the names come after all that uses them. */
    static void (*const parts[])(struct page *) = {
        write_processes,   write_views, write_warnings,     write_totals, page_write_sites,
        page_write_owners, write_trees, page_write_history, write_scan,   page_write_names,
    };
    FILE *stream = page->json->stream;
    fputs(page_before_data, stream);
    json_stream_open(page->json, NULL, '{');
    for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++) {
        if (page->out_of_memory || ferror(stream))
            return;
        parts[i](page);
    }
    json_stream_close(page->json, '}');
    fputs(page_after_data, stream);
}

int report_write_html(FILE *stream, const struct analysis *analysis,
                      const struct report_options *options, struct error *error)
{
    struct json_stream json = {.stream = stream, .is_one_line = true, .is_dense = true};
    struct page page = {.json = &json, .analysis = analysis, .options = options};
    page.out_of_memory = !functions_collect(&page.functions, analysis, FUNCTIONS_BY_DEFINITION);
    page_measure_stacks(&page);
    if (!page.out_of_memory)
        page_weigh_history(&page);
    if (!page.out_of_memory)
        write_page(&page);
    map_free(&page.site_rows);
    free(page.site_of_stack);
    free(page.row_of_stack);
    free(page.caller_of_stack);
    for (size_t i = 0; i < page.tree_count; i++)
        free(page.call_of_stack[i]);
    page_free_names(&page);
    page_free_columns(&page);
    functions_free(&page.functions);
    return page.out_of_memory ? error_no_memory(error) : 0;
}
