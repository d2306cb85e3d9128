/* The report page: the files of web/, with the data that web/data.js describes between them. */
#include "analyzer/analysis/queries/timeline.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/report/html/flame.h"
#include "analyzer/report/html/page.h"
#include "analyzer/report/html/page_shell.h"

#include <inttypes.h>
#include <string.h>

enum {
    FLAME_CALL_LIMIT = 25000, /* For each of the four trees. */
    TIMELINE_BAND_LIMIT = 6,  /* As many as the page has colours. */
    COMMAND_COLUMNS = 1000,
};

static void write_process(const struct page *page, const struct analysis_source *source)
{
    const struct profile_process *process = &source->profile->process;
    const char *role = !page->analysis->is_diff ? "" : source->sign < 0 ? "old" : "new";
    const char *state =
        process->flags & FORMAT_DETACHED ? "detached" : notes_state_name(process->state);
    fprintf(page->stream,
            "{\"role\":\"%s\",\"pid\":%u,\"mode\":\"%s\",\"state\":\"%s\",\"startUnixNs\":%" PRIu64
            ",\"durationNs\":%" PRIu64,
            role, process->pid, notes_mode_name(process->mode), state, process->start_unix_ns,
            process->duration_ns);
    if (process->flags & FORMAT_HAS_EXIT_CODE)
        fprintf(page->stream, ",\"exitCode\":%d", process->exit_code);
    if (process->exit_signal && sigabbrev_np(process->exit_signal))
        fprintf(page->stream, ",\"signal\":\"SIG%s\"", sigabbrev_np(process->exit_signal));

    char command[4 * COMMAND_COLUMNS];
    struct text text = TEXT_IN(command);
    name_add_command(&text, source->arguments, process->argument_count, COMMAND_COLUMNS);
    fputs(",\"command\":", page->stream);
    page_write_text(page, command);
    fputs(",\"program\":", page->stream);
    page_write_text(page, process->program);
    fputs("}", page->stream);
}

static void write_processes(struct page *page)
{
    fprintf(page->stream, "\"version\":\"%s\",\"isDiff\":%s,\"isFiltered\":%s,", HEAPTALLY_VERSION,
            page_boolean(page->analysis->is_diff), page_boolean(page->analysis->is_filtered));
    fprintf(page->stream, "\"ownBytes\":%" PRId64 ",\"processes\":[", page->analysis->own_bytes);
    for (uint32_t i = 0; i < page->analysis->source_count; i++) {
        page_separate(page, i);
        write_process(page, &page->analysis->sources[i]);
    }
    fputs("]", page->stream);
}

static void write_views(struct page *page)
{
    static const char *const unit_names[] = {
        [UNIT_BYTES] = "bytes", [UNIT_BLOCKS] = "blocks", [UNIT_BYTES_PER_SECOND] = "rate"};
    fprintf(page->stream, "\"firstView\":\"%s\",\"firstTable\":\"%s\",\"views\":[",
            views[page->options->view].name, groupings[page->options->grouping].plural);
    for (size_t i = 0; i < page->view_count; i++) {
        const struct view *view = &views[page->views[i]];
        page_separate(page, i);
        fprintf(page->stream, "{\"name\":\"%s\",\"unit\":\"%s\",\"meaning\":", view->name,
                unit_names[measures[view->measure].unit]);
        page_write_text(page, view->title);
        fputs("}", page->stream);
    }
    fputs("]", page->stream);
}

static void write_notes(struct page *page)
{
    struct notes notes;
    /* The page's footer explains the bounds of the max view. */
    notes_collect(page->analysis, NOTES_ALL_VIEWS & ~(1U << VIEW_MAX), &notes);
    fputs("\"notes\":[", page->stream);
    for (size_t i = 0; i < notes.count; i++) {
        page_separate(page, i);
        fprintf(page->stream,
                "{\"isWarning\":%s,\"text\":", page_boolean(notes.items[i].level == NOTE_WARNING));
        page_write_text(page, notes.items[i].text);
        fputs("}", page->stream);
    }
    fputs("]", page->stream);
}

static void write_totals(struct page *page)
{
    const struct analysis *analysis = page->analysis;
    bool is_estimate = analysis->totals_estimated;
    const struct page_column_choice choices[] = {
        {"peak", MEASURE_MAX_BYTES, is_estimate},
        {"live", MEASURE_LIVE_BYTES, is_estimate},
        {"liveBlocks", MEASURE_LIVE_BLOCKS, is_estimate},
        {"allocated", MEASURE_ALLOCATED_BYTES, is_estimate},
        {"allocations", MEASURE_ALLOCATED_BLOCKS, is_estimate},
        {"lost", MEASURE_LOST_BYTES, analysis->stacks_estimated},
    };
    struct page_row row = {&analysis->totals, &analysis->totals_before,
                           analysis_is_merge(analysis)};
    fputs("\"totals\":{", page->stream);
    page_write_row_columns(page, &row, 1, choices, sizeof(choices) / sizeof(*choices));
    fputs("}", page->stream);
}

static void write_flame(struct page *page, const struct call_tree *flame)
{
    fputs("{\"parents\":[", page->stream);
    for (size_t call = 0; call < flame->calls.count; call++) {
        page_separate(page, call);
        fprintf(page->stream, "%u", flame->calls.items[call].parent);
    }
    fputs("],\"functions\":[", page->stream);
    for (size_t call = 0; call < flame->calls.count; call++) {
        page_separate(page, call);
        fprintf(page->stream, "%u", page_function_row(page, flame->calls.items[call].function));
    }
    fputs("],", page->stream);
    page_write_stack_columns(page, flame->of_stack, flame->calls.count);
    fputs("}", page->stream);
}

static void write_order(struct page *page, const struct call_tree *tree, flame_builder *build)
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
        write_flame(page, &flame);
    else
        page->out_of_memory = true;
    call_tree_free(&flame);
}

static void write_both_orders(struct page *page, enum call_plumbing plumbing)
{
    struct call_tree tree;
    if (call_tree_build(&tree, page->analysis, &page->functions, plumbing)) {
        fputs("{\"callers\":", page->stream);
        write_order(page, &tree, flame_callers_first);
        fputs(",\n\"callees\":", page->stream);
        write_order(page, &tree, flame_callees_first);
        fputs("}", page->stream);
    } else {
        page->out_of_memory = true;
    }
    call_tree_free(&tree);
}

/* Each of the four trees is pruned separately. If the page derived one from another, its boxes
 * would lack the stacks that pruning had moved into "(other)". */
static void write_trees(struct page *page)
{
    fputs("\"trees\":{\"folded\":", page->stream);
    write_both_orders(page, CALLS_WITHOUT_PLUMBING);
    fputs(",\n\"shown\":", page->stream);
    write_both_orders(page, CALLS_WITH_PLUMBING);
    fputs("}", page->stream);
}

static void write_bands(const struct page *page, const struct timeline *timeline)
{
    size_t written = 0;
    for (uint32_t i = 0; i < timeline->band_count; i++) {
        const struct timeline_band *band = &timeline->bands[i];
        uint64_t site_number = map_get(&page->site_rows, band->site, 0);
        if (!site_number)
            continue;
        page_separate(page, written++);
        fprintf(page->stream, "{\"site\":%" PRIu64 ",\"bytes\":[", site_number - 1);
        for (uint32_t point = 0; point < timeline->point_count; point++) {
            page_separate(page, point);
            fprintf(page->stream, "%" PRId64, band->live_bytes[point]);
        }
        fputs("]}", page->stream);
    }
}

static void write_history(struct page *page)
{
    struct timeline timeline = {0};
    struct error ignored;
    page->out_of_memory |=
        timeline_create(page->analysis, TIMELINE_BAND_LIMIT, &timeline, &ignored) < 0;
    fprintf(page->stream, "\"history\":{\"peakNs\":%" PRIu64 ",\"points\":[",
            page->analysis->sources[0].profile->process.peak_ns);
    for (uint32_t i = 0; i < timeline.point_count; i++) {
        const struct profile_point *point = &timeline.points[i];
        page_separate(page, i);
        fprintf(page->stream, "[%" PRIu64 ",%" PRId64 ",%" PRId64 "]", point->time_ns,
                point->live_bytes, point->resident_bytes);
    }
    fputs("],\"series\":[", page->stream);
    write_bands(page, &timeline);
    fputs("]}", page->stream);
    timeline_free(&timeline);
}

static void write_page(struct page *page)
{
    /* The history refers to sites, and the names come after all that uses them. */
    static void (*const parts[])(struct page *) = {
        write_processes,   write_views, write_notes,   write_totals,     page_write_sites,
        page_write_owners, write_trees, write_history, page_write_names,
    };
    fputs(page_before_data, page->stream);
    for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++) {
        if (page->out_of_memory || ferror(page->stream))
            return;
        fputs(i ? ",\n" : "{", page->stream);
        parts[i](page);
    }
    fputs("}", page->stream);
    fputs(page_after_data, page->stream);
}

int report_write_html(FILE *stream, const struct analysis *analysis,
                      const struct report_options *options, struct error *error)
{
    struct page page = {.stream = stream, .analysis = analysis, .options = options};
    page.out_of_memory = !functions_collect(&page.functions, analysis);
    page_measure_stacks(&page);
    if (!page.out_of_memory)
        write_page(&page);
    map_free(&page.site_rows);
    page_free_names(&page);
    page_free_columns(&page);
    functions_free(&page.functions);
    return page.out_of_memory ? error_no_memory(error) : 0;
}
